import { Mine } from "./strategy";

const order = new Mine().order({
  tasks: [
    { priority: 5, started: 30 },
    { priority: 1, started: 10 },
    { priority: 1, started: 20 },
  ],
});
assert(order.join() == "2,1,0", "lower priority goes first, and then the newest");

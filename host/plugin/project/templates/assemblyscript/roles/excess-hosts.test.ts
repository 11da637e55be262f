import { Mine } from "./strategy";

const released = new Mine().release({
  floor: 1,
  shared: 3,
  candidates: [
    { created: 20, shared: true },
    { created: 30, shared: true },
    { created: 10, shared: true },
  ],
});
assert(released.join() == "2,0", "the oldest go, down to the floor");

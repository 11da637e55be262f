import { Mine } from "./strategy";

const answer = new Mine().displace({ request: { priority: 9 }, candidates: [{ priority: 1 }, { priority: 5 }] });
assert(answer.lift.join(";") == "0;1", "the lowest priority is lifted first");
assert(answer.putBack.join() == "1,0", "the lowest priority is put back last");

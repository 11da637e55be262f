import { Host, NewTask, UNIT } from "../berth-sdk";
import { Mine } from "./strategy";

const task: NewTask = { size: [UNIT, 0, 0] };
const idle: Host = { capacity: [8 * UNIT, 0, 0], free: [8 * UNIT, 0, 0] };
const busy: Host = { capacity: [8 * UNIT, 0, 0], free: [2 * UNIT, 0, 0] };
const scorer = new Mine();
assert(scorer.score(task, idle) > scorer.score(task, busy), "the emptier host wins");

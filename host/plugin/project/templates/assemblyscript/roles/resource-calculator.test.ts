import { Pool } from "../berth-sdk";
import { Mine } from "./strategy";

const calculator = new Mine();
const wanted: i64[] = [2_000, 8_000_000_000_000, 0];
const size = calculator.request(new Pool(), { size: wanted });
const yielded = calculator.lowestRealSize(new Pool(), { size });
assert(yielded.join() == wanted.join(), "a request yields the size that it was made for");

import { Pool, Query, ResourceCalculator } from "../berth-sdk";

/** A workload can use all that it asks for. */
export class Mine extends ResourceCalculator {
  realSize(pool: Pool, query: Query): i64[] {
    return query.size;
  }

  advertisedSize(pool: Pool, query: Query): i64[] {
    return query.size;
  }

  lowestRealSize(pool: Pool, query: Query): i64[] {
    return query.size;
  }

  request(pool: Pool, query: Query): i64[] {
    return query.size;
  }
}

// The role resource-calculator: convert between advertised sizes, which are requested, limited
// and billed, and real sizes, which a workload can use.

import { Strategy } from "./guest";
import { Reader, Writer } from "./wire";

/** Converts sizes. Each method returns one amount for each resource, unlimited only where the query's is. */
export abstract class ResourceCalculator extends Strategy {
  /** Is given the advertised size of a running task. */
  abstract realSize(pool: Pool, query: Query): i64[];
  /** Is given the size of a flavor, as its provider lists it. */
  abstract advertisedSize(pool: Pool, query: Query): i64[];
  /** Is given a request, and returns the least that it could yield. Only this may be negative. */
  abstract lowestRealSize(pool: Pool, query: Query): i64[];
  /** Is given a real size, and returns the request that guarantees it. */
  abstract request(pool: Pool, query: Query): i64[];

  role(): string {
    return "resource-calculator";
  }

  answer(request: Reader, reply: Writer): void {
    const question = request.count();
    const pool = readPool(request);
    const queries = request.count();
    reply.int(queries);
    for (let i = 0; i < queries; i++) reply.ints(this.convert(question, pool, readQuery(request)));
  }

  private convert(question: i32, pool: Pool, query: Query): i64[] {
    switch (question) {
      case 0:
        return this.realSize(pool, query);
      case 1:
        return this.advertisedSize(pool, query);
      case 2:
        return this.lowestRealSize(pool, query);
      case 3:
        return this.request(pool, query);
    }
    throw new Error("unknown question");
  }
}

/** The Query.flavor of a size that could land on any flavor. */
export const NO_FLAVOR: i32 = -1;

/** What the queries of one request share. */
export class Pool {
  /** Names the places of each list of amounts. */
  resources: string[] = [];
  flavors: Flavor[] = [];
}

function readPool(r: Reader): Pool {
  return {
    resources: r.texts(),
    flavors: r.list<Flavor>(readFlavor),
  };
}

/** A host type on offer. */
export class Flavor {
  name: string = "";
  labels: Map<string, string> = new Map();
  size: i64[] = [];
  /** Its limit on the number of tasks, or 0. */
  maxPods: i32 = 0;
}

function readFlavor(r: Reader): Flavor {
  return {
    name: r.text(),
    labels: r.labels(),
    size: r.ints(),
    maxPods: r.count(),
  };
}

/** One size to convert. */
export class Query {
  size: i64[] = [];
  /** The place in Pool.flavors of the host's type, or NO_FLAVOR. */
  flavor: i32 = NO_FLAVOR;
  /** Set if the job's hosts serve one app. */
  exclusive: bool = false;
}

function readQuery(r: Reader): Query {
  return {
    size: r.ints(),
    flavor: r.count(),
    exclusive: r.flag(),
  };
}

// The role priority-agent: say which reservations give way to one that does not fit.

import { Strategy } from "./guest";
import { Reader, Writer } from "./wire";

/** Orders the lifting and putting back of reservations. Berth does the planning. */
export abstract class PriorityAgent extends Strategy {
  abstract displace(request: DisplaceRequest): Displacement;

  role(): string {
    return "priority-agent";
  }

  answer(request: Reader, reply: Writer): void {
    const answer = this.displace(readDisplaceRequest(request));
    reply.int(answer.lift.length);
    for (let level = 0; level < answer.lift.length; level++) reply.ints(answer.lift[level]);
    reply.ints(answer.putBack);
  }
}

/** The answer, as places in DisplaceRequest.candidates. */
export class Displacement {
  /** Levels, none empty, lifted in turn until the request fits. Only lower priority may be lifted. */
  lift: i32[][] = [];
  /** Every place of lift, in the order in which they get room again. */
  putBack: i32[] = [];
}

/** A reservation that does not fit, and those in its way. */
export class DisplaceRequest {
  now: i64 = 0;
  /** Names the places of each list of amounts. */
  resources: string[] = [];
  /** The pool's. */
  capacity: i64[] = [];
  request: Reservation = new Reservation();
  candidates: Reservation[] = [];
}

function readDisplaceRequest(r: Reader): DisplaceRequest {
  return {
    now: r.int(),
    resources: r.texts(),
    capacity: r.ints(),
    request: readReservation(r),
    candidates: r.list<Reservation>(readReservation),
  };
}

/** A booking of a pool's capacity. */
export class Reservation {
  name: string = "";
  owner: string = "";
  labels: Map<string, string> = new Map();
  priority: i64 = 0;
  arrival: i64 = 0;
  deadline: i64 = 0;
  /** When it was last created or updated. */
  accepted: i64 = 0;
  /** With end, bounds the room that it has booked. Both are 0 without any. */
  start: i64 = 0;
  end: i64 = 0;
  /** 0 unless it repeats. */
  period: i64 = 0;
  /** any, all, ordered or ordered_no_gap. */
  mode: string = "";
  stages: Stage[] = [];
}

function readReservation(r: Reader): Reservation {
  return {
    name: r.text(),
    owner: r.text(),
    labels: r.labels(),
    priority: r.int(),
    arrival: r.int(),
    deadline: r.int(),
    accepted: r.int(),
    start: r.int(),
    end: r.int(),
    period: r.int(),
    mode: r.text(),
    stages: r.list<Stage>(readStage),
  };
}

/** Wants count tasks of one size, each for duration, starting gang at a time. */
export class Stage {
  count: i32 = 0;
  gang: i32 = 0;
  size: i64[] = [];
  duration: i64 = 0;
}

function readStage(r: Reader): Stage {
  return {
    count: r.count(),
    gang: r.count(),
    size: r.ints(),
    duration: r.int(),
  };
}

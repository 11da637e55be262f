import { compare, Displacement, DisplaceRequest, PriorityAgent, Reservation, sortedPlaces } from "../berth-sdk";

/**
 * Lifts one priority at a time, lowest first, and puts back by highest priority, then
 * earliest arrival, then earliest acceptance.
 */
export class Mine extends PriorityAgent {
  displace(request: DisplaceRequest): Displacement {
    const order = sortedPlaces<Reservation>(request.candidates, returnsFirst);
    const answer = new Displacement();
    let level = request.request.priority;
    for (let i = 0; i < order.length; i++) {
      const priority = request.candidates[order[i]].priority;
      if (priority >= request.request.priority) continue;
      if (priority < level) answer.lift.push([]);
      level = priority;
      answer.lift.at(-1).push(order[i]);
      answer.putBack.push(order[i]);
    }
    answer.lift.reverse();
    return answer;
  }
}

function returnsFirst(a: Reservation, b: Reservation): i32 {
  return compare(b.priority, a.priority) || compare(a.arrival, b.arrival) || compare(a.accepted, b.accepted);
}

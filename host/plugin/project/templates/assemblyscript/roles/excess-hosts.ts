import { compare, EmptyHost, ExcessHosts, ExcessRequest, sortedPlaces } from "../berth-sdk";

/** Releases every empty host that the floor allows: those of unknown age first, then the oldest, ties by name. */
export class Mine extends ExcessHosts {
  release(request: ExcessRequest): i32[] {
    return request.aboveFloor(sortedPlaces<EmptyHost>(request.candidates, goesFirst));
  }
}

function goesFirst(a: EmptyHost, b: EmptyHost): i32 {
  return compare(a.created, b.created) || compare(a.name, b.name);
}

import { compare, KillOrder, KillRequest, sortedPlaces, Task } from "../berth-sdk";

/** Workers before coordinators, best-effort before guaranteed, lower priority first, then the newest. */
export class Mine extends KillOrder {
  order(request: KillRequest): i32[] {
    return sortedPlaces<Task>(request.tasks, goesFirst);
  }
}

function goesFirst(a: Task, b: Task): i32 {
  return (
    compare(a.coordinator, b.coordinator) ||
    compare(a.taskClass != "best-effort", b.taskClass != "best-effort") ||
    compare(a.priority, b.priority) ||
    compare(b.started, a.started) ||
    compare(b.job, a.job) ||
    compare(b.index, a.index) ||
    compare(b.id, a.id)
  );
}

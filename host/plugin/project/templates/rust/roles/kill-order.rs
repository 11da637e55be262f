//! A kill order: workers before coordinators, best-effort before guaranteed, lower priority
//! first, then the newest.

use std::cmp::Reverse;

use berth_sdk::kill_order::{KillOrder, Request, Task};
use berth_sdk::{sorted_places, Strategy};

berth_sdk::serve!(kill_order, Mine);

#[derive(Default)]
struct Mine;

impl Strategy for Mine {}

impl KillOrder for Mine {
    fn order(&self, request: &Request) -> Vec<usize> {
        sorted_places(&request.tasks, |a, b| rank(a).cmp(&rank(b)))
    }
}

fn rank<'a>(task: &Task<'a>) -> impl Ord + 'a {
    (
        task.coordinator,
        task.class != "best-effort",
        task.priority,
        Reverse((task.started, task.job, task.index, task.id)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_priority_goes_first_and_then_the_newest() {
        let task = |priority, started| Task {
            priority,
            started,
            ..Task::default()
        };
        let request = Request {
            tasks: vec![task(5, 30), task(1, 10), task(1, 20)],
            ..Request::default()
        };
        assert_eq!(Mine.order(&request), [2, 1, 0]);
    }
}

//! A scorer that prefers the host with the largest share left.

use berth_sdk::scorer::{Host, Score, Scorer, Task};
use berth_sdk::{Strategy, GPU, UNIT};

berth_sdk::serve!(scorer, Mine);

#[derive(Default)]
struct Mine;

impl Strategy for Mine {}

impl Scorer for Mine {
    fn score(&self, task: &Task, host: &Host) -> Score {
        let mut score = Score::default();
        for (resource, &want) in task.size.iter().enumerate() {
            if want > 0 {
                score.value += (host.free[resource] - want) as f64 / host.capacity[resource] as f64;
            }
        }
        if (1..UNIT).contains(&task.size[GPU]) {
            score.device = (0..host.devices.len()).min_by_key(|&place| -host.devices[place]);
        }
        score
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_emptier_host_wins() {
        let task = Task {
            size: &[UNIT, 0, 0],
            ..Task::default()
        };
        let idle = Host {
            capacity: &[8 * UNIT, 0, 0],
            free: &[8 * UNIT, 0, 0],
            ..Host::default()
        };
        let busy = Host {
            free: &[2 * UNIT, 0, 0],
            ..idle
        };
        assert!(Mine.score(&task, &idle).value > Mine.score(&task, &busy).value);
    }
}

//! A scorer that uses all that the SDK offers one. Its twin is in languages_test.go.

use berth_sdk::scorer::{Epoch, Host, Label, Reads, Score, Scorer, Task};
use berth_sdk::{log, Strategy, CPU};

berth_sdk::serve!(scorer, Curious);

#[derive(Default)]
struct Curious {
    epoch: f64,
}

impl Strategy for Curious {
    fn configure(&mut self, json: &str) -> Result<(), String> {
        log(&format!("größe {json}"));
        assert!(json != "\"panic\"", "told to");
        Err(format!("not {json}"))
    }
}

impl Scorer for Curious {
    fn reads(&self) -> Reads {
        Reads {
            host_labels: vec!["price".into(), "größe".into()],
            job_labels: vec!["team".into()],
            demand: true,
        }
    }

    fn set_epoch(&mut self, epoch: &Epoch) {
        self.epoch = epoch.resources.concat().len() as f64;
        for shape in &epoch.demand {
            self.epoch += shape.share * shape.size[CPU] as f64;
        }
    }

    fn score(&self, task: &Task, host: &Host) -> Score {
        let labels = weigh(&task.labels[0]) + weigh(&host.labels[0]) + weigh(&host.labels[1]);
        Score {
            value: self.epoch + labels,
            device: None,
        }
    }
}

fn weigh(label: &Label) -> f64 {
    let number = if label.number.is_nan() {
        0.5
    } else {
        label.number / 4.0
    };
    f64::from(label.present) + label.text.len() as f64 + number
}

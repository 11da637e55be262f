// A scorer that uses all that the SDK offers one. Its twin is in languages_test.go.

import { CPU, Epoch, Host, Label, log, NewTask, Reads, Scorer } from "../berth-sdk";

export class Mine extends Scorer {
  private epoch: f64 = 0;

  configure(json: string): string | null {
    log(`größe ${json}`);
    assert(json != '"panic"', "told to");
    return `not ${json}`;
  }

  reads(): Reads {
    return { hostLabels: ["price", "größe"], jobLabels: ["team"], demand: true };
  }

  setEpoch(epoch: Epoch): void {
    this.epoch = epoch.resources.join("").length;
    for (let i = 0; i < epoch.demand.length; i++) {
      this.epoch += epoch.demand[i].share * f64(epoch.demand[i].size[CPU]);
    }
  }

  score(task: NewTask, host: Host): f64 {
    return this.epoch + (weigh(task.labels[0]) + weigh(host.labels[0]) + weigh(host.labels[1]));
  }
}

function weigh(label: Label): f64 {
  return f64(label.present) + f64(String.UTF8.byteLength(label.text)) + (isNaN(label.number) ? 0.5 : label.number / 4);
}

import { ANY_DEVICE, GPU, Host, NewTask, Scorer, UNIT } from "../berth-sdk";

/** Prefers the host with the largest share left. */
export class Mine extends Scorer {
  score(task: NewTask, host: Host): f64 {
    let left: f64 = 0;
    for (let resource = 0; resource < task.size.length; resource++) {
      const want = task.size[resource];
      if (want > 0) left += f64(host.free[resource] - want) / f64(host.capacity[resource]);
    }
    return left;
  }

  device(task: NewTask, host: Host): i32 {
    if (task.size[GPU] == 0 || task.size[GPU] >= UNIT) return ANY_DEVICE;
    let emptiest = 0;
    for (let place = 1; place < host.devices.length; place++) {
      if (host.devices[place] > host.devices[emptiest]) emptiest = place;
    }
    return emptiest;
  }
}

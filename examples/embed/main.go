// Command embed runs Berth inside a Go program: two hosts, one job, and where its tasks landed.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	berth, err := host.Open(ctx, host.Options{}) // set Data to keep the state on disk
	if err != nil {
		return err
	}
	defer berth.Close()

	results, err := berth.Apply(ctx, []api.Object{
		&api.Host{Name: "cpu-1", Capacity: api.Resources{api.CPU: 16 * api.One}},
		&api.Host{Name: "gpu-1", Capacity: api.Resources{api.CPU: 16 * api.One, api.GPU: 2 * api.One}},
		&api.Job{Name: "train", Count: new(3), Size: api.Resources{api.CPU: 4 * api.One, api.GPU: 500 * api.Milli}},
	}, api.ApplyOptions{Wait: true})
	if err != nil {
		return err
	}
	for _, result := range results {
		if !result.OK {
			return fmt.Errorf("%s was refused: %v", result.Describe(), result.Reasons)
		}
	}
	for task, err := range api.All(ctx, berth.Tasks, api.Query{Name: "train"}) {
		if err != nil {
			return err
		}
		fmt.Println(api.TaskName(task.Job, task.Index), task.State, task.Host, task.Devices)
	}
	return nil
}

// 64 goroutines on one client.
package main

import (
	"context"
	"fmt"
	"os"

	"bench/task"

	"github.com/mix-basic/delayer-client-golang/delayer"
)

var (
	ctx      = context.Background()
	client   = task.Must(delayer.Open("redis://127.0.0.1:" + task.Port))
	arrivals = task.NewArrivals()
)

func main() {
	switch task.Name {
	case "push":
		task.Print(task.Rate(func() { push(0, task.Jobs) }))
		task.Expect("stored", int(task.Must(client.Stats(ctx, task.Topic)).Ready), task.Jobs)
	case "work":
		push(0, task.Jobs)
		task.Print(task.Rate(func() { work(func() { arrivals.Await(task.Jobs) }) }))
	case "memory":
		// Resident megabytes after each twentieth of the jobs.
		var samples []float64
		work(func() {
			for done, step := 0, task.Jobs/20; done < task.Jobs; done += step {
				push(done, done+step)
				arrivals.Await(done + step)
				samples = append(samples, residentMegabytes())
			}
		})
		task.Print(samples)
	}
}

func push(from, to int) {
	task.Spread(from, to, func(id string) {
		task.Must(client.PushContext(ctx, delayer.Message{ID: id, Topic: task.Topic, Body: task.Body}, 0))
	})
}

// work runs a worker until meanwhile returns.
func work(meanwhile func()) {
	running, stop := context.WithCancel(ctx)
	go func() {
		meanwhile()
		stop()
	}()
	worker := delayer.Worker{Client: client, Topics: []string{task.Topic}, Concurrency: task.Goroutines}
	worker.Handler = func(_ context.Context, job *delayer.Job) error {
		arrivals.Record(job.ID, job.Body)
		return nil
	}
	task.Check(worker.Run(running))
	left := task.Must(client.Stats(ctx, task.Topic))
	task.Expect("left", int(left.Ready+left.Reserved+left.Delayed), 0)
}

func residentMegabytes() float64 {
	var size, resident int
	task.Must(fmt.Sscan(string(task.Must(os.ReadFile("/proc/self/statm"))), &size, &resident))
	return float64(resident*os.Getpagesize()) / 1e6
}

// 64 goroutines on one asynq client, and an asynq server with a concurrency of 64.
package main

import (
	"context"

	"bench/task"

	"github.com/hibiken/asynq"
)

func main() {
	// By default it has ten connections a core, for which the goroutines would queue.
	redis := asynq.RedisClientOpt{Addr: "127.0.0.1:" + task.Port, PoolSize: 2 * task.Goroutines}
	client := asynq.NewClient(redis)
	rate := task.Rate(func() {
		task.Spread(0, task.Jobs, func(id string) {
			task.Must(client.Enqueue(asynq.NewTask(task.Topic, []byte(task.Body)), asynq.TaskID(id)))
		})
	})
	task.Expect("stored", task.Must(asynq.NewInspector(redis).GetQueueInfo("default")).Pending, task.Jobs)
	if task.Name == "work" {
		arrivals := task.NewArrivals()
		server := asynq.NewServer(redis, asynq.Config{Concurrency: task.Goroutines, LogLevel: asynq.FatalLevel})
		rate = task.Rate(func() {
			task.Check(server.Start(asynq.HandlerFunc(func(ctx context.Context, job *asynq.Task) error {
				id, _ := asynq.GetTaskID(ctx)
				arrivals.Record(id, string(job.Payload()))
				return nil
			})))
			arrivals.Await(task.Jobs)
		})
	}
	task.Print(rate)
}

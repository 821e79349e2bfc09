// The tasks of ../../c.c, from one goroutine. After JOBS come BYTES, BATCH and FEATURE.
package main

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"bench/task"

	"github.com/mix-basic/delayer-client-golang/delayer"
)

const topic = "t0"

var (
	ctx      = context.Background()
	client   = task.Must(delayer.Open("redis://127.0.0.1:" + task.Port))
	batch    = task.Must(strconv.Atoi(os.Args[5]))
	arrivals = task.NewArrivals()
)

func options(number int) []delayer.PushOption {
	switch os.Args[6] {
	case "unique":
		return []delayer.PushOption{delayer.Unique()}
	case "priority":
		return []delayer.PushOption{delayer.Priority(1 + number%10)}
	case "key":
		return []delayer.PushOption{delayer.Key(strconv.Itoa(number % 1000))}
	}
	return nil
}

func message(number int) delayer.Message {
	return delayer.Message{ID: strconv.Itoa(number), Topic: topic, Body: task.Body}
}

// step handles the jobs from number first on, and returns how many.
func step(first int) int {
	done := true
	switch task.Name {
	case "push":
		done = task.Must(client.PushContext(ctx, message(first), 0, options(first)...))
	case "pushMany":
		messages := make([]delayer.Message, batch)
		for i := range messages {
			messages[i] = message(first + i)
		}
		return task.Must(client.PushMany(ctx, messages, 0))
	case "pop":
		job := task.Must(client.PopContext(ctx, topic))
		arrivals.Record(job.ID, job.Body)
	case "work":
		return work()
	case "workMany":
		jobs := task.Must(client.ReserveMany(ctx, topic, batch, 0, time.Minute))
		for _, job := range jobs {
			arrivals.Record(job.ID, job.Body)
		}
		return task.Must(client.DeleteMany(ctx, jobs))
	case "find":
		done = task.Must(client.Find(ctx, strconv.Itoa(first))) != nil
	case "reschedule":
		done = task.Must(client.Reschedule(ctx, strconv.Itoa(first), 2*time.Minute))
	case "remove":
		done = task.Must(client.RemoveContext(ctx, strconv.Itoa(first)))
	}
	if !done {
		return 0
	}
	return 1
}

func work() (done int) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	worker := delayer.Worker{Client: client, Topics: []string{topic}, Concurrency: 1}
	worker.Handler = func(_ context.Context, job *delayer.Job) error {
		arrivals.Record(job.ID, job.Body)
		if done++; done == task.Jobs {
			stop()
		}
		return nil
	}
	task.Check(worker.Run(running))
	return done
}

func main() {
	task.Body = strings.Repeat("x", task.Must(strconv.Atoi(os.Args[4])))
	task.Print(task.Rate(func() {
		for done := 0; done < task.Jobs; {
			handled := step(done)
			if handled == 0 {
				task.Expect("jobs", done, task.Jobs)
			}
			done += handled
		}
	}))
}

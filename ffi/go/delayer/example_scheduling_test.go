package delayer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/mix-basic/delayer-client-golang/delayer"
)

// connect gives each example keys of its own.
func connect() *delayer.Client {
	client, err := delayer.Open(fmt.Sprint(os.Getenv("DELAYER_URL"), "?key_prefix=", time.Now().UnixNano()))
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func ExampleUnique() {
	ctx, client := context.Background(), connect()
	defer client.Close()

	order := delayer.Message{ID: "close-1001", Topic: "close_order", Body: "1001"}
	fmt.Println(client.PushContext(ctx, order, 30*time.Minute, delayer.Unique()))
	fmt.Println(client.PushContext(ctx, order, 30*time.Minute, delayer.Unique()))
	fmt.Println(client.RunNow(ctx, order.ID))
	if job, err := client.Find(ctx, order.ID); err == nil {
		fmt.Println(job.State)
	}
	// Output:
	// true <nil>
	// false <nil>
	// true <nil>
	// ready
}

func ExampleClient_PushEach() {
	ctx, client := context.Background(), connect()
	defer client.Close()

	var events []delayer.Entry
	for _, event := range [][2]string{{"1001", "created"}, {"1001", "paid"}, {"1002", "created"}} {
		message := delayer.Message{ID: event[0] + "-" + event[1], Topic: "events", Body: event[1]}
		events = append(events, delayer.Entry{Message: message, Options: []delayer.PushOption{delayer.Key(event[0])}})
	}
	if _, err := client.PushEach(ctx, events); err != nil {
		log.Fatal(err)
	}
	// 1001-paid waits until 1001-created is done.
	jobs, err := client.ReserveMany(ctx, "events", 10, 0, 0)
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range jobs {
		fmt.Println(job.ID)
	}
	// Output:
	// 1001-created
	// 1002-created
}

func ExampleClient_SetRateLimit() {
	ctx, client := context.Background(), connect()
	defer client.Close()

	if err := client.SetRateLimit(ctx, "sms", 1, time.Hour); err != nil {
		log.Fatal(err)
	}
	for priority, text := range []string{"Half price today", "Your code is 123456"} {
		sms := delayer.Message{ID: fmt.Sprint("sms-", priority), Topic: "sms", Body: text}
		if _, err := client.PushContext(ctx, sms, 0, delayer.Priority(priority)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(client.PopMany(ctx, "sms", 10))
	// Output: [{sms-1 sms Your code is 123456}] <nil>
}

func ExampleClient_SetRecurring() {
	ctx, client := context.Background(), connect()
	defer client.Close()

	report := delayer.Recurring{Name: "nightly", Cron: "0 3 * * *", TimeZone: "Asia/Shanghai", Topic: "reports", Body: "sales"}
	next, err := client.SetRecurring(ctx, report, delayer.Unique())
	fmt.Println(next.UTC().Format("15:04 MST"), err)
	// Output: 19:00 UTC <nil>
}

func ExampleTesting() {
	ctx, client := context.Background(), connect()
	defer client.Close()
	queue := delayer.Testing{Client: client}
	closeOrder := func(_ context.Context, job *delayer.Job) error {
		fmt.Println("closed", job.Body)
		return nil
	}

	if _, err := client.PushContext(ctx, delayer.Message{ID: "1", Topic: "close_order", Body: "1001"}, time.Hour); err != nil {
		log.Fatal(err)
	}
	fmt.Println(queue.Run(ctx, "close_order", closeOrder))
	fmt.Println(queue.Advance(ctx, "close_order", time.Hour))
	fmt.Println(queue.Run(ctx, "close_order", closeOrder))
	// Output:
	// 0 <nil>
	// 1 <nil>
	// closed 1001
	// 1 <nil>
}

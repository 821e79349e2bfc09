package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/mix-basic/delayer-client-golang/delayer"
)

func main() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	client, err := delayer.Open(os.Getenv("DELAYER_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	if _, err := client.PushContext(ctx, delayer.Message{ID: "order-1002", Topic: "close_order", Body: "1002"}, 50*time.Millisecond); err != nil {
		log.Fatal(err)
	}
	worker := delayer.Worker{Client: client, Topics: []string{"close_order"}, Handler: func(_ context.Context, job *delayer.Job) error {
		fmt.Println("closed", job.Body)
		stop()
		return nil
	}}
	if err := worker.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

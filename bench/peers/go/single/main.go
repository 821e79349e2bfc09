// One goroutine on the original API. The same source is linked with the original client, as the peer.
package main

import (
	"strconv"

	"bench/task"

	"github.com/gomodule/redigo/redis"
	"github.com/mix-basic/delayer-client-golang/delayer"
)

func main() {
	conn := task.Must(redis.Dial("tcp", "127.0.0.1:"+task.Port))
	client := delayer.Client{Host: "127.0.0.1", Port: task.Port}
	if task.Name == "pushOnConn" || task.Name == "popOnConn" {
		client.Conn = conn
	}
	task.Check(client.Init())
	switch task.Name {
	case "push", "pushOnConn":
		task.Print(task.Rate(func() {
			for id := 0; id < task.Jobs; id++ {
				task.Must(client.Push(delayer.Message{ID: strconv.Itoa(id), Topic: task.Topic, Body: task.Body}, 60, 600))
			}
		}))
		task.Expect("stored", task.Must(redis.Int(conn.Do("ZCARD", delayer.KEY_JOB_POOL))), task.Jobs)
	case "pop", "popOnConn":
		// Already promoted, since the original client cannot promote.
		for id := 0; id < task.Jobs; id++ {
			task.Check(conn.Send("HSET", delayer.PREFIX_JOB_BUCKET+strconv.Itoa(id), "topic", task.Topic, "body", task.Body))
			task.Check(conn.Send("LPUSH", delayer.PREFIX_READY_QUEUE+task.Topic, id))
		}
		task.Must(conn.Do(""))
		arrivals := task.NewArrivals()
		task.Print(task.Rate(func() {
			for i := 0; i < task.Jobs; i++ {
				message := task.Must(client.Pop(task.Topic))
				arrivals.Record(message.ID, message.Body)
			}
		}))
	}
}

// A program for the original client. Its argument is the port of an empty Redis on loopback.
package main

import (
	"fmt"
	"os"

	"github.com/gomodule/redigo/redis"
	"github.com/mix-basic/delayer-client-golang/delayer"
)

func main() {
	port := os.Args[1]
	own := delayer.Client{Host: "127.0.0.1", Port: port, Database: 2, Password: ""}
	fmt.Println(own.Init())
	use(own)
	fmt.Println(own.Conn.Close())
	_, err := own.Pop("t")
	fmt.Println(err != nil)

	unkeyed := delayer.Client{nil, "127.0.0.1", port, 0, ""}
	fmt.Println(unkeyed.Init())

	pool := redis.Pool{MaxIdle: 1, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", "127.0.0.1:"+port) }}
	lent := delayer.Client{Conn: pool.Get()}
	fmt.Println(lent.Init())
	use(lent)
	lent.Conn.Close()
	fmt.Println(pool.IdleCount())

	lent.Conn = pool.Get()
	fmt.Println(lent.Remove("with a new Conn and no Init"))
}

func use(client delayer.Client) {
	message := delayer.Message{"a", "t", "first"}
	fmt.Println(message.Valid())
	fmt.Println(client.Push(delayer.Message{ID: "a"}, 10, 600))
	fmt.Println(client.Push(message, 10, 600))
	fmt.Println(client.Push(message, 20, 600))
	fmt.Println(redis.String(client.Conn.Do("HGET", delayer.PREFIX_JOB_BUCKET+"a", "body")))
	_, err := client.Pop("t")
	fmt.Println(err == redis.ErrNil)
	fmt.Println(client.Remove("a"))
	fmt.Println(client.Remove("a"))

	client.Push(delayer.Message{ID: "b", Topic: "t", Body: "second"}, 60, 600)
	client.Push(delayer.Message{ID: "c", Topic: "t", Body: "third"}, 60, 600)
	// What the daemon would do a minute later.
	client.Conn.Do("ZREM", delayer.KEY_JOB_POOL, "b", "c")
	client.Conn.Do("LPUSH", delayer.PREFIX_READY_QUEUE+"t", "b", "c")
	fmt.Println(client.Pop("t"))
	fmt.Println(client.BPop("t", 1))
	none, err := client.BPop("t", 1)
	fmt.Println(none == nil, err == redis.ErrNil)
}

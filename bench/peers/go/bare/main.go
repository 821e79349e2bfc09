// The least that a script can do to store jobs on Redis's clock in the original's keys. It has no
// receipt, no check of an id, no count and no waking of consumers, so it marks the limit of a push.
package main

import (
	"strconv"
	"sync"

	"bench/task"

	"github.com/gomodule/redigo/redis"
)

var push = redis.NewScript(0, `
local call, second = redis.call, redis.call('TIME')[1]
local expiry = string.format('%d', second + 660)
for i = 1, #ARGV / 2 do
  local bucket = 'delayer:job_bucket:' .. ARGV[i]
  call('HSET', bucket, 'topic', 'bench', 'body', ARGV[#ARGV / 2 + i])
  call('EXPIREAT', bucket, expiry)
end
if #ARGV == 2 then
  return call('ZADD', 'delayer:job_pool', expiry, ARGV[1])
end
return call('LPUSH', 'delayer:ready_queue:bench', unpack(ARGV, 1, #ARGV / 2))`)

func main() {
	// Many goroutines keep Redis busiest as two batches that take turns.
	lines, batch := 1, 1
	if task.Name == "pushTogether" {
		lines, batch = 2, task.Goroutines/2
	}
	conn := dial()
	task.Check(push.Load(conn))
	task.Print(task.Rate(func() {
		var group sync.WaitGroup
		for line := 0; line < lines; line++ {
			group.Add(1)
			go func(conn redis.Conn, first int) {
				defer group.Done()
				for ; first < task.Jobs; first += lines * batch {
					arguments := make([]interface{}, 2*batch)
					for i := 0; i < batch; i++ {
						arguments[i], arguments[batch+i] = strconv.Itoa(first+i), task.Body
					}
					task.Must(push.Do(conn, arguments...))
				}
			}(dial(), line*batch)
		}
		group.Wait()
	}))
	task.Expect("keys", task.Must(redis.Int(conn.Do("DBSIZE"))), task.Jobs+1)
}

func dial() redis.Conn {
	return task.Must(redis.Dial("tcp", "127.0.0.1:"+task.Port))
}

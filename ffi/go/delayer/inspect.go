package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"time"
)

// Stats counts the jobs of one topic. Expired is a running total.
type Stats struct {
	Delayed, Ready, Reserved, Dead, Expired int64
}

// DeadLetter is a job that was buried, or used up its tries.
type DeadLetter struct {
	Message
	// Key names it to RetryDead and DeleteDead. It is the id, unless an earlier letter has that key.
	Key      string
	Attempts int
	Error    string
	FailedAt time.Time
}

// Stats counts a topic's jobs.
func (c *Client) Stats(ctx context.Context, topic string) (Stats, error) {
	var n C.delayer_counts
	err := c.call(ctx, func(e *engine, a *arena) error {
		return check(C.delayer_stats(e.handle, a.bytes(topic), &n))
	})
	return Stats{int64(n.delayed), int64(n.ready), int64(n.reserved), int64(n.dead), int64(n.expired)}, err
}

// DeadLetters lists up to max dead letters, oldest first, leaving out the first offset.
func (c *Client) DeadLetters(ctx context.Context, topic string, max, offset int) ([]DeadLetter, error) {
	if max < 0 || offset < 0 {
		return nil, invalid("max and offset may not be negative")
	}
	var list *C.delayer_letters
	var count C.size_t
	err := c.call(ctx, func(e *engine, a *arena) error {
		return check(C.delayer_dead_letters(e.handle, a.bytes(topic), C.size_t(max), C.uint64_t(offset), &list, &count))
	})
	if err != nil {
		return nil, err
	}
	defer C.delayer_letters_free(list)
	letters := make([]DeadLetter, count)
	for i := range letters {
		var letter C.delayer_letter
		if err := check(C.delayer_letters_read(list, C.size_t(i), &letter)); err != nil {
			return nil, err
		}
		letters[i] = DeadLetter{
			Message: Message{ID: text(letter.id), Topic: topic, Body: text(letter.body)},
			Key:     text(letter.key), Attempts: int(letter.attempts), Error: text(letter.error),
			FailedAt: fromUnix(letter.failed_at),
		}
	}
	return letters, nil
}

// RetryDead makes dead letters ready, with all their tries, and returns how many. One whose id a
// live job has stays dead.
func (c *Client) RetryDead(ctx context.Context, topic string, keys ...string) (int, error) {
	results := make([]C.bool, len(keys)+1)
	err := c.call(ctx, func(e *engine, a *arena) error {
		return check(C.delayer_retry_dead(e.handle, a.bytes(topic), a.list(keys), C.size_t(len(keys)), &results[0]))
	})
	return countTrue(results), err
}

// DeleteDead deletes dead letters, and returns how many.
func (c *Client) DeleteDead(ctx context.Context, topic string, keys ...string) (int, error) {
	results := make([]C.bool, len(keys)+1)
	err := c.call(ctx, func(e *engine, a *arena) error {
		return check(C.delayer_delete_dead(e.handle, a.bytes(topic), a.list(keys), C.size_t(len(keys)), &results[0]))
	})
	return countTrue(results), err
}

package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"encoding/json"
	"math"
	"time"
)

// DefaultLifetime is how long a due job waits for a consumer before it expires.
const DefaultLifetime = 7 * 24 * time.Hour

// pushTerms are in seconds, as the C ABI takes them.
type pushTerms struct {
	delay, dueAt, lifetime float64
}

// PushOption changes the terms of a push.
type PushOption func(*pushTerms)

// Lifetime replaces DefaultLifetime. With 0 the job never expires.
func Lifetime(lifetime time.Duration) PushOption {
	return func(terms *pushTerms) { terms.lifetime = lifetime.Seconds() }
}

// At makes the job due at a time, by Redis's clock, in place of the delay.
func At(due time.Time) PushOption {
	// To the C ABI, 0 is no time at all.
	seconds := math.Max(1, float64(due.Unix())+float64(due.Nanosecond())/1e9)
	return func(terms *pushTerms) { terms.dueAt = seconds }
}

func termsOf(delay time.Duration, options []PushOption) pushTerms {
	terms := pushTerms{delay: delay.Seconds(), lifetime: DefaultLifetime.Seconds()}
	for _, option := range options {
		option(&terms)
	}
	return terms
}

type push struct {
	message Message
	terms   pushTerms
	added   bool
}

// PushContext stores a job, replacing any job with its id. It returns false when it replaced one
// that was still delayed; the job is stored either way.
func (c *Client) PushContext(ctx context.Context, message Message, delay time.Duration, options ...PushOption) (bool, error) {
	return c.push(ctx, &push{message: message, terms: termsOf(delay, options)})
}

func (c *Client) push(ctx context.Context, request *push) (bool, error) {
	err := c.combine(ctx, lane{operation: pushing}, request, sendPushes)
	return request.added, err
}

// PushMany stores jobs in order, and returns for how many PushContext would have returned true. One
// bad message keeps them all from being written.
func (c *Client) PushMany(ctx context.Context, messages []Message, delay time.Duration, options ...PushOption) (added int, err error) {
	terms := termsOf(delay, options)
	pushes, requests := make([]push, len(messages)), make([]interface{}, len(messages))
	for i, message := range messages {
		pushes[i] = push{message: message, terms: terms}
		requests[i] = &pushes[i]
	}
	err = c.call(ctx, func(e *engine, a *arena) error { return sendPushes(e, a, lane{}, requests) })
	for i := range pushes {
		if pushes[i].added {
			added++
		}
	}
	return added, err
}

func sendPushes(e *engine, a *arena, _ lane, requests []interface{}) error {
	if len(requests) == 0 {
		return nil
	}
	messages, results := make([]C.delayer_message, len(requests)), make([]uint32, len(requests))
	for i, request := range requests {
		message, terms := &request.(*push).message, &request.(*push).terms
		messages[i] = C.delayer_message{
			id: a.bytes(message.ID), topic: a.bytes(message.Topic), body: a.bytes(message.Body),
			delay: C.double(terms.delay), due_at: C.double(terms.dueAt), lifetime: C.double(terms.lifetime),
		}
	}
	if err := check(C.delayer_push(e.handle, &messages[0], C.size_t(len(messages)), &results[0])); err != nil {
		return err
	}
	for i, request := range requests {
		request.(*push).added = results[i] == C.DELAYER_PUSHED_ADDED
	}
	return nil
}

// Later stores a think-queue style job, which never expires, and returns its id. job is a PHP Class
// or Class@method, and data goes through encoding/json.
func (c *Client) Later(ctx context.Context, delay time.Duration, job string, data interface{}, topic string) (string, error) {
	encoded, err := json.Marshal(data)
	if err != nil {
		return "", invalid("the data cannot be written as JSON: " + err.Error())
	}
	var id [C.DELAYER_ID_SIZE]C.char
	err = c.call(ctx, func(e *engine, a *arena) error {
		seconds, data := C.double(delay.Seconds()), a.bytes(string(encoded))
		return check(C.delayer_later(e.handle, seconds, a.bytes(job), data, a.bytes(topic), &id[0]))
	})
	return C.GoString(&id[0]), err
}

type removal struct {
	id      string
	removed bool
}

// RemoveContext is Remove with a context.
func (c *Client) RemoveContext(ctx context.Context, id string) (bool, error) {
	return c.RemoveFrom(ctx, "", id)
}

// RemoveFrom is RemoveContext for think-queue's keys, where an id is found only within its queue.
func (c *Client) RemoveFrom(ctx context.Context, queue, id string) (bool, error) {
	request := &removal{id: id}
	err := c.combine(ctx, lane{operation: removing, topic: queue}, request, sendRemovals)
	return request.removed, err
}

func sendRemovals(e *engine, a *arena, lane lane, requests []interface{}) error {
	ids, removed := make([]string, len(requests)), make([]C.bool, len(requests))
	for i, request := range requests {
		ids[i] = request.(*removal).id
	}
	err := check(C.delayer_remove(e.handle, a.bytes(lane.topic), a.list(ids), C.size_t(len(ids)), &removed[0]))
	for i, request := range requests {
		request.(*removal).removed = bool(removed[i])
	}
	return err
}

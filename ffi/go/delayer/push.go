package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

type push struct {
	message Message
	terms   pushTerms
	added   bool
}

// Entry is a job for PushEach, with terms of its own.
type Entry struct {
	Message Message
	Delay   time.Duration
	Options []PushOption
}

// PushContext stores a job, replacing any job with its id. It returns false when it replaced one
// that was still delayed, and when a Unique push was ignored.
func (c *Client) PushContext(ctx context.Context, message Message, delay time.Duration, options ...PushOption) (bool, error) {
	terms, err := termsOf(delay, options)
	if err != nil {
		return false, err
	}
	return c.push(ctx, &push{message: message, terms: terms})
}

func (c *Client) push(ctx context.Context, request *push) (bool, error) {
	err := c.combine(ctx, lane{operation: pushing}, request, sendPushes)
	return request.added, err
}

// PushMany stores jobs in order, and returns for how many PushContext would have returned true. One
// bad message keeps them all from being written.
func (c *Client) PushMany(ctx context.Context, messages []Message, delay time.Duration, options ...PushOption) (added int, err error) {
	terms, err := termsOf(delay, options)
	if err != nil {
		return 0, err
	}
	pushes := make([]push, len(messages))
	for i, message := range messages {
		pushes[i] = push{message: message, terms: terms}
	}
	err = c.pushAll(ctx, pushes)
	for i := range pushes {
		if pushes[i].added {
			added++
		}
	}
	return added, err
}

// PushEach is PushMany for jobs whose terms differ, such as by Key. It returns for each what
// PushContext would have.
func (c *Client) PushEach(ctx context.Context, entries []Entry) ([]bool, error) {
	pushes, added := make([]push, len(entries)), make([]bool, len(entries))
	for i, entry := range entries {
		terms, err := termsOf(entry.Delay, entry.Options)
		if err != nil {
			return nil, invalid(fmt.Sprintf("job %d: %v", i, err))
		}
		pushes[i] = push{message: entry.Message, terms: terms}
	}
	if err := c.pushAll(ctx, pushes); err != nil {
		return nil, err
	}
	for i := range pushes {
		added[i] = pushes[i].added
	}
	return added, nil
}

func (c *Client) pushAll(ctx context.Context, pushes []push) error {
	requests := make([]interface{}, len(pushes))
	for i := range pushes {
		requests[i] = &pushes[i]
	}
	return c.call(ctx, func(e *engine, a *arena) error { return sendPushes(e, a, lane{}, requests) })
}

func sendPushes(e *engine, a *arena, _ lane, requests []interface{}) error {
	if len(requests) == 0 {
		return nil
	}
	messages, results := make([]C.delayer_message, len(requests)), make([]uint32, len(requests))
	var options []C.delayer_options
	var firstOptions *C.delayer_options
	for i, request := range requests {
		p := request.(*push)
		messages[i] = a.message(&p.message, &p.terms)
		if p.terms.options != nil {
			if options == nil {
				options = make([]C.delayer_options, len(requests))
				firstOptions = &options[0]
			}
			options[i] = a.options(p.terms.options)
		}
	}
	if err := check(C.delayer_push_with(e.handle, &messages[0], firstOptions, C.size_t(len(messages)), &results[0])); err != nil {
		return err
	}
	for i, request := range requests {
		request.(*push).added = results[i] == C.DELAYER_PUSHED_ADDED
	}
	return nil
}

func (a *arena) message(message *Message, terms *pushTerms) C.delayer_message {
	return C.delayer_message{
		id: a.bytes(message.ID), topic: a.bytes(message.Topic), body: a.bytes(message.Body),
		delay: C.double(terms.delay), due_at: C.double(terms.dueAt), lifetime: C.double(terms.lifetime),
	}
}

// Later stores a think-queue style job, which never expires, and returns its id. job is a PHP Class
// or Class@method, and data goes through encoding/json.
func (c *Client) Later(ctx context.Context, delay time.Duration, job string, data interface{}, topic string) (string, error) {
	return c.LaterWith(ctx, delay, job, data, topic)
}

// LaterWith is Later with options. A Unique job needs an ID, and the result is "" when it is ignored.
func (c *Client) LaterWith(ctx context.Context, delay time.Duration, job string, data interface{}, topic string, options ...PushOption) (string, error) {
	terms := pushTerms{delay: delay.Seconds()}
	if terms.apply(options); terms.err != nil {
		return "", terms.err
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return "", invalid("the data cannot be written as JSON: " + err.Error())
	}
	var randomID [C.DELAYER_ID_SIZE]C.char
	var result uint32
	err = c.call(ctx, func(e *engine, a *arena) error {
		message, options := a.message(&Message{terms.id, topic, string(encoded)}, &terms), a.options(terms.options)
		return check(C.delayer_later_with(e.handle, a.bytes(job), &message, &options, &randomID[0], &result))
	})
	if err != nil || result == C.DELAYER_PUSHED_IGNORED {
		return "", err
	} else if terms.id != "" {
		return terms.id, nil
	}
	return C.GoString(&randomID[0]), nil
}

package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// Job is a reserved job. Its methods return ErrNotHeld, and change nothing, when it was settled
// before or has passed to another holder. After any other error they can be called again.
type Job struct {
	Message
	// Attempts counts deliveries, this one included.
	Attempts int
	// Failures counts earlier deliveries that ended in an error or a lapsed lease.
	Failures int
	// LastError is the error of the last failed run.
	LastError string

	timeout time.Duration
	hold    *hold
}

// hold owns a job's handle. Whoever settles the job claims the handle, so that one goroutine at a
// time has it.
type hold struct {
	engine *engine

	mu           sync.Mutex
	handle       *C.delayer_job
	hasFinalizer bool
}

func readJob(handle *C.delayer_job) *Job {
	var fields C.delayer_job_fields
	// It fails only on a null pointer.
	C.delayer_job_read(handle, &fields)
	return &Job{
		Message:  Message{ID: text(fields.id), Topic: text(fields.topic), Body: text(fields.body)},
		Attempts: int(fields.attempts), Failures: int(fields.failures), LastError: text(fields.last_error),
		timeout: time.Duration(float64(fields.timeout) * float64(time.Second)),
	}
}

// keep holds the handle until it is claimed or the job is forgotten, which lets the lease run out.
func (h *hold) keep(handle *C.delayer_job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.handle, h.hasFinalizer = handle, true
	runtime.SetFinalizer(h, func(h *hold) { C.delayer_job_free(h.handle) })
}

// claim returns nil when the job is settled, or is being settled.
func (h *hold) claim() *C.delayer_job {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hasFinalizer {
		runtime.SetFinalizer(h, nil)
	}
	handle := h.handle
	h.handle, h.hasFinalizer = nil, false
	return handle
}

type deletion struct {
	job  *Job
	held bool
}

// Delete ends the job: it is done.
func (j *Job) Delete(ctx context.Context) error {
	if j.hold == nil {
		return ErrNotHeld
	}
	request := &deletion{job: j}
	err := j.hold.engine.combine(ctx, lane{operation: deleting}, request, sendDeletions)
	return heldOr(request.held, err)
}

// Release makes the job due again after delay. This does not count as a failure.
func (j *Job) Release(ctx context.Context, delay time.Duration) error {
	return j.settle(ctx, C.DELAYER_STEP_RELEASE, delay, "")
}

// Bury keeps the job as a dead letter.
func (j *Job) Bury(ctx context.Context, reason string) error {
	return j.settle(ctx, C.DELAYER_STEP_BURY, 0, reason)
}

// DeleteMany deletes jobs that this client reserved, and returns how many of them were still held.
func (c *Client) DeleteMany(ctx context.Context, jobs []*Job) (deleted int, err error) {
	err = c.call(ctx, func(e *engine, a *arena) error {
		for _, job := range jobs {
			if job == nil || job.hold == nil || job.hold.engine != e {
				return invalid("a job was not reserved through this client")
			}
		}
		held, err := settle(a, jobs, C.DELAYER_STEP_DELETE, 0, "")
		deleted = countTrue(held)
		return err
	})
	return deleted, err
}

func (j *Job) settle(ctx context.Context, step C.uint32_t, delay time.Duration, reason string) error {
	if j.hold == nil {
		return ErrNotHeld
	}
	return j.hold.engine.call(ctx, func(a *arena) error {
		held, err := settle(a, []*Job{j}, step, delay, reason)
		return heldOr(bool(held[0]), err)
	})
}

func heldOr(held bool, err error) error {
	if err == nil && !held {
		return ErrNotHeld
	}
	return err
}

func sendDeletions(_ *engine, a *arena, _ lane, requests []interface{}) error {
	jobs := make([]*Job, len(requests))
	for i, request := range requests {
		jobs[i] = request.(*deletion).job
	}
	held, err := settle(a, jobs, C.DELAYER_STEP_DELETE, 0, "")
	for i, request := range requests {
		request.(*deletion).held = bool(held[i])
	}
	return err
}

// settle reports for each job whether it was still held.
func settle(a *arena, jobs []*Job, step C.uint32_t, delay time.Duration, reason string) ([]C.bool, error) {
	var handles []*C.delayer_job
	var positions []int
	for position, job := range jobs {
		if handle := job.hold.claim(); handle != nil {
			handles, positions = append(handles, handle), append(positions, position)
		}
	}
	held, results := make([]C.bool, len(jobs)), make([]C.bool, len(handles))
	if len(handles) == 0 {
		return held, nil
	}
	count, seconds := C.size_t(len(handles)), C.double(delay.Seconds())
	err := check(C.delayer_settle(&handles[0], count, step, seconds, a.bytes(reason), &results[0]))
	for i, position := range positions {
		if held[position] = results[i]; err != nil {
			jobs[position].hold.keep(handles[i])
		} else {
			C.delayer_job_free(handles[i])
		}
	}
	return held, err
}

package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"
)

// Worker runs a handler on jobs, each at least once. A field that is zero has its default.
type Worker struct {
	Client *Client
	// Topics go in order of priority.
	Topics []string
	// Handler deletes its job by returning nil. An error or a panic retries it, or buries it after
	// its last try; see also RunAgain and Reject. It may settle the job itself instead.
	Handler func(ctx context.Context, job *Job) error

	// Concurrency is how many jobs run at once, and no more than that are taken. Default 1.
	Concurrency int
	// Lease is how soon a job comes back if this process dies. Default 30 seconds.
	Lease time.Duration
	// Timeout ends a handler's context. The job stays held until the handler returns. Default none.
	Timeout time.Duration
	// ShutdownTimeout is how long handlers may go on after a shutdown begins, before their contexts
	// end. Default 30 seconds.
	ShutdownTimeout time.Duration

	// Tries is the number of failed runs that makes a job a dead letter; negative for no limit. Default 10.
	Tries int
	// Backoff has the pause after each failure; the last repeats. Default 5 seconds, doubling up to an hour.
	Backoff []time.Duration
	// Jitter is the share, at most 1, by which a pause may grow; negative for none. Default 0.25.
	Jitter float64

	// OnError hears of each failed run and, with a nil job, of each outage. Several goroutines may
	// call it at once. By default errors go to the standard logger.
	OnError func(err error, job *Job)
}

// run is the state of one call to Run.
type run struct {
	Worker
	engine *engine
	handle *C.delayer_worker
	// Each handler that ends puts one value in freed, and makes sure of one in finished.
	freed, finished chan struct{}
	handlers        sync.WaitGroup
}

// Run handles jobs until ctx ends or the client is closed, and outlasts outages. It then takes no
// more jobs, waits for its handlers, and returns nil once Redis has heard how they ended.
func (w *Worker) Run(ctx context.Context) error {
	r, err := w.start()
	if err != nil {
		return err
	}
	defer r.engine.workers.Done()
	defer C.delayer_worker_free(r.handle)
	token, err := newCancelToken()
	if err != nil {
		return err
	}
	defer token.free()

	handlerCtx, endHandlers := context.WithCancel(valuesOf{ctx})
	defer endHandlers()
	stopping, drained := make(chan struct{}), make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Add(2)
	go func() {
		defer helpers.Done()
		r.flushUntil(drained)
	}()
	go func() {
		defer helpers.Done()
		select {
		case <-ctx.Done():
		case <-r.engine.closing:
		}
		close(stopping)
		token.set()
		if pause(r.ShutdownTimeout, drained) {
			endHandlers()
		}
	}()

	if r.Concurrency == 1 {
		r.runInTurn(ctx, handlerCtx, token)
	} else {
		r.runTogether(ctx, handlerCtx, stopping, token)
	}
	close(drained)
	helpers.Wait()
	return check(C.delayer_worker_flush(r.handle))
}

func (w *Worker) start() (*run, error) {
	r := &run{Worker: *w}
	switch {
	case r.Client == nil || r.Handler == nil:
		return nil, invalid("the worker needs a Client and a Handler")
	case r.Concurrency < 0 || r.Concurrency > maxBatch:
		return nil, invalid(fmt.Sprintf("the concurrency must be from 1 to %d", maxBatch))
	case r.Concurrency == 0:
		r.Concurrency = 1
	}
	if r.ShutdownTimeout == 0 {
		r.ShutdownTimeout = 30 * time.Second
	}
	if r.OnError == nil {
		r.OnError = logError
	}
	r.freed, r.finished = make(chan struct{}, r.Concurrency), make(chan struct{}, 1)
	var err error
	if r.engine, err = r.Client.engine(); err != nil {
		return nil, err
	}
	if err := r.engine.enterAsWorker(); err != nil {
		return nil, err
	}
	var a arena
	defer a.free()
	settings := C.delayer_worker_settings{
		topics: a.list(r.Topics), topic_count: C.size_t(len(r.Topics)),
		backoff: a.seconds(r.Backoff), backoff_count: C.size_t(len(r.Backoff)),
		lease: C.double(r.Lease.Seconds()), timeout: C.double(r.Timeout.Seconds()), jitter: C.double(r.Jitter),
		tries:    clamp(r.Tries),
		payloads: C.bool(r.engine.thinkQueue),
	}
	var handle *C.delayer_worker
	if err := check(C.delayer_worker_new(r.engine.handle, &settings, &handle)); err != nil {
		r.engine.workers.Done()
		return nil, err
	}
	r.handle = handle
	return r, nil
}

func logError(err error, job *Job) {
	if job == nil {
		log.Printf("delayer: %v", err)
	} else {
		log.Printf("delayer: job %q of %q failed: %v", job.ID, job.Topic, err)
	}
}

// valuesOf is a context's values without its end.
type valuesOf struct{ context.Context }

func (valuesOf) Deadline() (time.Time, bool) { return time.Time{}, false }
func (valuesOf) Done() <-chan struct{}       { return nil }
func (valuesOf) Err() error                  { return nil }

package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"errors"
	"math"
	"runtime"
	"time"
)

// How long a finished job waits to travel with a request for new ones, before it is sent alone.
const flushDelay = 5 * time.Millisecond

// runInTurn runs each job where it fetched it, since waking a goroutine takes as long as the fetch.
func (r *run) runInTurn(ctx, handlerCtx context.Context, token cancelToken) {
	goesOn := func() bool { return ctx.Err() == nil && !r.engine.isClosing() }
	// A handler that calls runtime.Goexit takes the goroutine with it.
	for goesOn() {
		r.handlers.Add(1)
		go func() {
			defer r.handlers.Done()
			for ; goesOn(); r.engine.yieldNowAndThen() {
				for _, handle := range r.next(1, math.Inf(1), token) {
					r.handleJob(handlerCtx, handle)
				}
			}
		}()
		r.handlers.Wait()
	}
}

func (r *run) runTogether(ctx, handlerCtx context.Context, stopping <-chan struct{}, token cancelToken) {
	for free := r.Concurrency; ctx.Err() == nil; {
		if free = r.awaitRoom(free, stopping); free == 0 {
			break
		}
		handles := r.next(free, math.Inf(1), token)
		free -= len(handles)
		r.handlers.Add(len(handles))
		for _, handle := range handles {
			go r.runJob(handlerCtx, handle)
		}
	}
	r.handlers.Wait()
}

// awaitRoom returns how many more jobs may run, or 0 once the worker is stopping.
func (r *run) awaitRoom(free int, stopping <-chan struct{}) int {
	if free == 0 {
		select {
		case <-r.freed:
			free++
		case <-stopping:
		}
	}
	// Lets quick handlers end first, so that one round trip serves them all.
	runtime.Gosched()
	for {
		select {
		case <-stopping:
			return 0
		case <-r.freed:
			free++
		default:
			return free
		}
	}
}

func (r *run) next(max int, wait float64, token cancelToken) []*C.delayer_job {
	handles := make([]*C.delayer_job, max)
	var count C.size_t
	err := check(C.delayer_worker_next(r.handle, C.size_t(max), C.double(wait), token.handle, &handles[0], &count))
	if err != nil && !errors.Is(err, errCancelled) {
		r.OnError(err, nil)
	}
	return handles[:count]
}

func (r *run) runJob(ctx context.Context, handle *C.delayer_job) {
	defer func() {
		r.freed <- struct{}{}
		signal(r.finished)
		r.handlers.Done()
	}()
	r.handleJob(ctx, handle)
}

// flushUntil settles the jobs that finish while next is waiting.
func (r *run) flushUntil(drained <-chan struct{}) {
	for {
		select {
		case <-drained:
			return
		case <-r.finished:
		}
		for delay := flushDelay; pause(delay, drained); delay = time.Second {
			err := check(C.delayer_worker_flush(r.handle))
			if err == nil {
				break
			} else if delay == flushDelay {
				r.OnError(err, nil)
			}
		}
	}
}

// pause reports whether the whole duration passed.
func pause(duration time.Duration, unless <-chan struct{}) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-unless:
		return false
	}
}

func signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

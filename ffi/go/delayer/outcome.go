package delayer

// #include "delayer.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// RunAgain is what a handler returns to have its job run again after delay. That is no failure, and
// uses up none of the job's tries.
func RunAgain(delay time.Duration) error {
	return runAgain(delay)
}

type runAgain time.Duration

func (delay runAgain) Error() string {
	return fmt.Sprint("run again in ", time.Duration(delay))
}

// Reject marks a handler's error as one that no retry can mend: the job is buried at once.
func Reject(err error) error {
	return rejection{err}
}

type rejection struct {
	cause error
}

func (r rejection) Error() string {
	return fmt.Sprint(r.cause)
}

func (r rejection) Unwrap() error {
	return r.cause
}

// PanicError is the error of a handler that panicked or called runtime.Goexit.
type PanicError struct {
	Value interface{}
	Stack []byte
}

func (p *PanicError) Error() string {
	return fmt.Sprintf("panic: %v\n%s", p.Value, p.Stack)
}

func (r *run) handleJob(workerCtx context.Context, handle *C.delayer_job) {
	ctx, job := workerCtx, readJob(handle)
	job.hold = &hold{engine: r.engine, handle: handle}
	if job.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, job.timeout)
		defer cancel()
	}
	var err error
	returned := false
	defer func() {
		if !returned {
			err = &PanicError{recover(), debug.Stack()}
		} else if workerCtx.Err() != nil && errors.Is(err, context.Canceled) {
			// The shutdown cut it short, which is no fault of the job's.
			err = RunAgain(0)
		}
		r.finish(job, err)
	}()
	err = r.Handler(ctx, job)
	returned = true
}

func (r *run) finish(job *Job, err error) {
	handle := job.hold.claim()
	defer C.delayer_job_free(handle)
	var a arena
	defer a.free()
	report := func(outcome C.uint32_t, delay time.Duration, reason string) error {
		if handle == nil {
			return nil
		}
		return check(C.delayer_worker_finish(r.handle, handle, outcome, C.double(delay.Seconds()), a.bytes(reason)))
	}
	var again runAgain
	if err == nil {
		err = report(C.DELAYER_OUTCOME_DONE, 0, "")
	} else if errors.As(err, &again) {
		err = report(C.DELAYER_OUTCOME_AGAIN, time.Duration(again), "")
	}
	if err == nil {
		return
	}
	outcome := C.uint32_t(C.DELAYER_OUTCOME_FAILED)
	if errors.As(err, new(rejection)) {
		outcome = C.DELAYER_OUTCOME_REJECTED
	}
	// Unlike err.Error, Sprint survives a nil pointer inside the error.
	if failure := report(outcome, 0, fmt.Sprint(err)); failure != nil {
		r.OnError(failure, job)
	}
	r.OnError(err, job)
}

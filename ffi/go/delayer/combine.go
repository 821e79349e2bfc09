package delayer

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

const (
	// As many jobs as the core sends in one script call.
	maxCombined = 500
	// With this many calls waiting, a second batch sets out, so that Redis has work while the
	// callers of the first are woken.
	worthSecondBatch = 24
)

type operation int

const (
	pushing operation = iota
	taking
	removing
	deleting
)

// lane names the calls that can travel together.
type lane struct {
	operation operation
	topic     string
	lease     time.Duration
}

// lanes holds, for each lane with a batch on its way, the calls that wait for the next.
type lanes struct {
	sync.Mutex
	busy map[lane]*traffic
}

type traffic struct {
	batches int
	waiting []*passenger
}

type passenger struct {
	request interface{}
	woken   chan struct{}
	// Set before it is woken: either it is to send the next batch, or its call is done.
	leads bool
	err   error
}

// sendBatch makes one call for many requests, and writes each result into its request.
type sendBatch func(e *engine, a *arena, lane lane, requests []interface{}) error

// combine sends a request at once when its lane is free, and otherwise with the next batch. A
// caller sends each batch itself, so a lone goroutine pays for no hand-over.
func (e *engine) combine(ctx context.Context, lane lane, request interface{}, send sendBatch) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.leave()
	self := &passenger{request: request}
	waits, isAlone := e.lanes.board(lane, self)
	if waits {
		select {
		case <-self.woken:
		case <-ctx.Done():
			if e.lanes.withdraw(lane, self) {
				return ctx.Err()
			}
			<-self.woken
		}
		if !self.leads {
			return self.err
		}
	}
	if !isAlone {
		// Lets the callers of the last batch come back for this one.
		runtime.Gosched()
	}
	defer e.lanes.handOver(lane)
	return e.inSlot(ctx, func(a *arena) error {
		batch := append([]*passenger{self}, e.lanes.take(lane, maxCombined-1)...)
		e.sendFor(batch, a, lane, send)
		for _, other := range batch[1:] {
			close(other.woken)
		}
		return self.err
	})
}

func (e *engine) sendFor(batch []*passenger, a *arena, lane lane, send sendBatch) {
	requests := make([]interface{}, len(batch))
	for i, p := range batch {
		requests[i] = p.request
	}
	err := send(e, a, lane, requests)
	if len(batch) > 1 && errors.Is(err, ErrInvalid) {
		// Nothing was written, and one caller's mistake must not fail the rest.
		e.sendFor(batch[:len(batch)/2], a, lane, send)
		e.sendFor(batch[len(batch)/2:], a, lane, send)
		return
	}
	for _, p := range batch {
		p.err = err
	}
}

// board reports whether the passenger has to wait. If not, it leads.
func (l *lanes) board(name lane, p *passenger) (waits, isAlone bool) {
	l.Lock()
	defer l.Unlock()
	t := l.busy[name]
	if t == nil {
		t = &traffic{}
		l.busy[name] = t
	}
	if t.batches == 0 || t.batches == 1 && len(t.waiting) >= worthSecondBatch {
		t.batches++
		return false, t.batches == 1
	}
	p.woken = make(chan struct{})
	t.waiting = append(t.waiting, p)
	return true, false
}

// withdraw fails once the passenger is on its way, or has been made the leader.
func (l *lanes) withdraw(name lane, p *passenger) bool {
	l.Lock()
	defer l.Unlock()
	if t := l.busy[name]; t != nil {
		for i, other := range t.waiting {
			if other == p {
				t.waiting = append(t.waiting[:i], t.waiting[i+1:]...)
				return true
			}
		}
	}
	return false
}

func (l *lanes) take(name lane, max int) (taken []*passenger) {
	l.Lock()
	defer l.Unlock()
	t := l.busy[name]
	if max > len(t.waiting) {
		max = len(t.waiting)
	}
	taken, t.waiting = t.waiting[:max], t.waiting[max:]
	return taken
}

func (l *lanes) handOver(name lane) {
	l.Lock()
	defer l.Unlock()
	t := l.busy[name]
	if len(t.waiting) == 0 || t.batches > 1 && len(t.waiting) < worthSecondBatch {
		if t.batches--; t.batches == 0 {
			delete(l.busy, name)
		}
		return
	}
	next := t.waiting[0]
	t.waiting, next.leads = t.waiting[1:], true
	close(next.woken)
}

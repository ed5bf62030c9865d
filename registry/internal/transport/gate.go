package transport

import (
	"context"
	"sync"
)

// A gate admits a number of requests at once, in the order of their arrival.
// The number halves when the host pushes back, and recovers while it does not.
type gate struct {
	mu                  sync.Mutex
	limit, most, inside int
	successes           int
	// round counts the halvings. Requests that were admitted together halve the limit only once.
	round   int
	waiting []chan struct{}
}

func newGate(most int) *gate { return &gate{limit: most, most: most} }

func (g *gate) enter(ctx context.Context) (round int, err error) {
	admitted := make(chan struct{})
	g.mu.Lock()
	g.waiting = append(g.waiting, admitted)
	g.admit()
	g.mu.Unlock()
	select {
	case <-admitted:
	case <-ctx.Done():
		go func() {
			<-admitted
			g.leave()
		}()
		return 0, ctx.Err()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.round, nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.admit()
}

func (g *gate) admit() {
	for ; g.inside < g.limit && len(g.waiting) > 0; g.inside++ {
		close(g.waiting[0])
		g.waiting = g.waiting[1:]
	}
}

func (g *gate) shrink(round int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if round == g.round {
		g.limit, g.successes = max(g.limit/2, 1), 0
		g.round++
	}
}

func (g *gate) grow() {
	g.mu.Lock()
	defer g.mu.Unlock()
	const successesPerStep = 6
	if g.successes++; g.successes >= successesPerStep && g.limit < g.most {
		g.limit, g.successes = g.limit+1, 0
		g.admit()
	}
}

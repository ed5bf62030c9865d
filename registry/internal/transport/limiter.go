package transport

import (
	"context"
	"sync"
)

// A limiter admits a number of requests at once, in the order of their arrival.
// The number halves when the host answers 429, and grows again as requests succeed.
type limiter struct {
	mu                  sync.Mutex
	limit, most, inside int
	successes           int
	// round counts the halvings. Requests that were admitted together halve the limit only once.
	round   int
	waiting []chan struct{}
}

func newLimiter(most int) *limiter { return &limiter{limit: most, most: most} }

func (g *limiter) enter(ctx context.Context) (round int, err error) {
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

func (g *limiter) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.admit()
}

func (g *limiter) admit() {
	for ; g.inside < g.limit && len(g.waiting) > 0; g.inside++ {
		close(g.waiting[0])
		g.waiting = g.waiting[1:]
	}
}

func (g *limiter) shrink(round int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if round == g.round {
		g.limit, g.successes = max(g.limit/2, 1), 0
		g.round++
	}
}

func (g *limiter) grow() {
	g.mu.Lock()
	defer g.mu.Unlock()
	const successesPerStep = 6
	g.successes++
	if g.successes >= successesPerStep && g.limit < g.most {
		g.limit, g.successes = g.limit+1, 0
		g.admit()
	}
}

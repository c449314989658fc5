package renderer

import "testing"

func TestTheRendererGrowsOnlyWhenItPays(t *testing.T) {
	for _, c := range []struct {
		waiting, want int
		cost          float64
	}{{10, 1, 0.03}, {50, 3, 0.03}, {500, 8, 0.03}, {2, 3, 1}} {
		r := &Pool{idle: make(chan *process, 8), processes: 1, waiting: c.waiting}
		r.grow(0.6, true)
		r.grow(c.cost, false)
		if r.processes != c.want {
			t.Errorf("%d callers at %g s each get %d processes", c.waiting, c.cost, r.processes)
		}
	}
}

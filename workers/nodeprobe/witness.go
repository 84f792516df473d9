package nodeprobe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
)

// witnessesPerGroup is how many nodes are tried for having answered lately,
// and how many more at random.
const witnessesPerGroup = 3

// witnessCheck tells a dead node from a blind prober, by looking for a witness: any
// other node that answers. Nodes that time out at about the same moment share one search.
type witnessCheck struct {
	mu     sync.Mutex
	latest *witnessSearch
}

type witnessSearch struct {
	done chan struct{}
	// witness is a node that answered. These fields are set before done closes.
	witness string
	err     error
	ended   time.Time
}

// witness returns a node whose kubelet's port answers now, or nothing. It fails with
// [nodes.ErrStarved] if one may have answered unheard.
func (w *worker) witness(ctx context.Context) (string, error) {
	w.witnessCheck.mu.Lock()
	search := w.witnessCheck.latest
	outdated := search == nil || !search.ended.IsZero() && time.Since(search.ended) > w.FailAfter/6
	if outdated {
		search = &witnessSearch{done: make(chan struct{})}
		w.witnessCheck.latest = search
	}
	w.witnessCheck.mu.Unlock()

	if outdated {
		witness, err := w.askWitnesses(ctx)
		w.witnessCheck.mu.Lock()
		search.witness, search.err, search.ended = witness, err, time.Now()
		w.witnessCheck.mu.Unlock()
		close(search.done)
	}
	<-search.done
	return search.witness, search.err
}

// askWitnesses asks the witnesses at once, and returns the first to answer or refuse.
// It dials them anew: a new firewall rule spares connections that are open.
func (w *worker) askWitnesses(ctx context.Context) (string, error) {
	endpoints := w.witnesses()
	type answer struct {
		node string
		err  error
	}
	answers := make(chan answer, len(endpoints))
	// The rest are left to finish, as a kubelet logs every broken handshake.
	// They end with ctx, or within the network's timeout.
	for _, endpoint := range endpoints {
		go func() {
			link := w.Network.Link(endpoint, nil)
			defer link.Close()
			_, err := link.Get(ctx, "/healthz")
			answers <- answer{endpoint.Node, err}
		}()
	}
	var starved error
	for range endpoints {
		switch a := <-answers; {
		case errors.Is(a.err, nodes.ErrStarved):
			starved = a.err
		case reachable(a.err):
			return a.node, nil
		}
	}
	return "", starved
}

// reachable reports whether a request that ended with err got to its machine. A refusal did.
func reachable(err error) bool {
	return !errors.Is(err, nodes.ErrSilent) && !errors.Is(err, nodes.ErrNotSent)
}

// witnesses picks the nodes likeliest to answer, so that a few survivors of a
// large outage are found.
func (w *worker) witnesses() []nodes.Endpoint {
	targets := w.index.targets()
	var picked []nodes.Endpoint
	pick := func(names []string) {
		limit := len(picked) + witnessesPerGroup
		for _, name := range names {
			if len(picked) == limit {
				return
			}
			if addr, ok := targets[name]; ok {
				picked = append(picked, nodes.Endpoint{Node: name, Addr: addr, TLS: true, Kubelet: true})
				delete(targets, name)
			}
		}
	}

	answered := w.lastAnswers()
	pick(slices.SortedFunc(maps.Keys(answered), func(a, b string) int { return cmp.Compare(answered[b], answered[a]) }))

	// Other members' nodes are known only by their verdicts.
	var answering, others []string
	for name := range targets {
		if probe := workers.Get[events.Probe](w.View, name).Value; probe != nil && probe.Kubelet.Outcome == events.OutcomePass {
			answering = append(answering, name)
		} else {
			others = append(others, name)
		}
	}
	for _, names := range [][]string{answering, others} {
		rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	}
	pick(append(answering, others...))
	return picked
}

func (w *worker) lastAnswers() map[string]int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	answered := make(map[string]int64, len(w.monitors))
	for name, m := range w.monitors {
		if at := m.answeredAt.Load(); at != 0 {
			answered[name] = at
		}
	}
	return answered
}

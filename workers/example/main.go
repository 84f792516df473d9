// Example is a worker that lives outside rollcall. It notes each node that is
// cordoned, and raises a finding for it. Run any number of them:
//
//	NATS_URL=$(cat ~/.local/state/rollcall/nats.url) go run .
//	rollcall get cordons
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/pool"
)

const kindCordon events.Kind = "cordon"

// cordon is the result. It has the name of its node.
type cordon struct {
	events.Result
	Pool string `json:"pool,omitempty"`
}

func (cordon) EventKind() events.Kind { return kindCordon }

type worker struct{ workers.Env }

// Keys maps a node, and our result for it, to the same key.
func (worker) Keys(change workers.Change) []workers.Key {
	return []workers.Key{{Kind: events.KindNode, Name: change.Name}}
}

func (w worker) Reconcile(ctx context.Context, key workers.Key) error {
	node := workers.Get[events.Node](w.View, key.Name)
	switch {
	case node.Err != nil:
		return nil // unknown, not gone: leave the result as it is
	case node.Value == nil || !node.Value.Unschedulable:
		return w.Results.Delete(ctx, kindCordon, key.Name)
	}
	finding := events.Finding{Reason: "Cordoned", Severity: events.SeverityInfo, Message: "No new pod is scheduled here. Undo that with kubectl uncordon."}
	return w.Results.Put(ctx, key.Name, cordon{Pool: node.Value.Pool, Result: events.Result{Findings: []events.Finding{finding}}})
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := pool.Run(ctx, workers.Role{
		Name:   "cordons",
		Reads:  []events.Kind{events.KindNode},
		Writes: []events.Kind{kindCordon},
		New:    func(env workers.Env) workers.Worker { return worker{env} },
	}, pool.Options{})
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

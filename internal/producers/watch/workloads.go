package watch

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

const (
	// workloadsTimeout is how long a watcher may take to read pods.
	workloadsTimeout = 20 * time.Second
	// watcherPatience is how long a watcher may take to appear, as after a handover.
	watcherPatience = 5 * time.Second
)

// workloadsQuestion holds the arguments of [kube.Client.Workloads].
type workloadsQuestion struct {
	Nodes   []string `json:"nodes"`
	Failing []string `json:"failing"`
}

// AskWorkloads is [kube.Client.Workloads] for a process that has no way into the
// cluster. It asks the cluster's watcher.
func AskWorkloads(ctx context.Context, s *stream.Stream, cluster string, nodes, failing []string) ([]events.Workload, error) {
	ctx, cancel := context.WithTimeout(ctx, watcherPatience+workloadsTimeout)
	defer cancel()
	for began := time.Now(); ; {
		workloads, err := control.Ask[[]events.Workload](ctx, s, cluster, roster.RoleWatch, workers.Key{}, workloadsQuestion{nodes, failing})
		if !errors.Is(err, control.ErrNoOwner) {
			return workloads, cause(err)
		}
		if time.Since(began) > watcherPatience || !retry.Sleep(ctx, watcherPatience/10) {
			return nil, errors.New("no watcher was in contact with the API server")
		}
	}
}

// cause drops the name of the role and the cluster from an error of [control.Send].
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

// answerWorkloads answers [AskWorkloads], one question at a time, until ctx ends.
func answerWorkloads(ctx context.Context, conn *nats.Conn, cluster string, client *kube.Client) {
	subscription, err := conn.Subscribe(control.Subject(cluster, roster.RoleWatch), func(msg *nats.Msg) {
		reply := control.Reply{Partitions: 1, Of: 1}
		answer, err := readWorkloads(ctx, client, msg.Data)
		if err != nil {
			reply.Error = err.Error()
		}
		reply.Answer = answer
		body, _ := json.Marshal(reply) // its one raw part was just encoded
		_ = msg.Respond(body)          // the asker gives up by itself
	})
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot listen for questions about workloads")
		return
	}
	<-ctx.Done()
	_ = subscription.Unsubscribe() // it fails only on a closed connection
}

func readWorkloads(ctx context.Context, client *kube.Client, body []byte) (json.RawMessage, error) {
	var request control.Request
	var question workloadsQuestion
	if json.Unmarshal(body, &request) != nil || request.Op != control.OpAsk || json.Unmarshal(request.Question, &question) != nil {
		return nil, errors.New("a watcher answers only questions about workloads")
	}
	ctx, cancel := context.WithTimeout(ctx, workloadsTimeout)
	defer cancel()
	workloads, err := client.Workloads(ctx, question.Nodes, question.Failing)
	if err != nil {
		return nil, err
	}
	return json.Marshal(workloads)
}

package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

const (
	// summaryTimeout is how long a triage worker that hangs may delay a status.
	summaryTimeout = 2 * time.Second
	// summariesAtOnce is how many are asked for at a time.
	summariesAtOnce = 32
	// maxUnsummarized is the most clusters that are read one by one for want of a
	// summary. With more, triage counts as down.
	maxUnsummarized = 8
)

// Overview returns a state that serves only for [report.State.Status] of the whole
// fleet. It asks triage's workers, which have their clusters in memory, for a summary
// of each. It fails if triage is down or may not be asked; [Source.State] then has
// the same answer, by reading every object.
func (s *Source) Overview(ctx context.Context) (*report.State, error) {
	if !s.Moves() {
		return nil, errors.New("triage knows only the present")
	}
	members, err := lease.ReadRoster(ctx, s.Stream, nil)
	if err != nil {
		return nil, err
	}
	if err := s.storageFault(ctx, members); err != nil {
		return nil, err // triage may not have noticed yet
	}
	usage, err := s.Stream.Usage(ctx)
	if err != nil {
		return nil, err
	}
	state := s.Present(new(view.View))
	state.Roster, state.StreamFill = &members, usage.Fill()

	var missing []string
	state.Summaries, missing, err = s.summaries(ctx, members)
	if err == nil && len(missing) > 0 {
		state.View, err = s.Stream.Snapshot(ctx, Need{Clusters: missing})
	}
	state.Now = time.Now()
	return state, err
}

// summaries returns those of the fleet and its clusters, and the few clusters that
// gave none, as one does that has just appeared or is changing hands.
func (s *Source) summaries(ctx context.Context, members roster.Roster) (_ map[string]report.Summary, missing []string, err error) {
	fleet, err := s.summary(ctx, members, events.Fleet)
	if err != nil {
		return nil, nil, err
	}
	all := map[string]report.Summary{events.Fleet: fleet}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(summariesAtOnce)
	for _, cluster := range fleet.Clusters {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			summary, err := s.summary(ctx, members, cluster)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				all[cluster] = summary
				return nil
			}
			zerolog.Ctx(ctx).Debug().Err(err).Str("cluster", cluster).Msg("got no summary")
			missing = append(missing, cluster)
			if len(missing) > maxUnsummarized {
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	return all, missing, err
}

func (s *Source) summary(ctx context.Context, members roster.Roster, cluster string) (report.Summary, error) {
	if !members.Fresh(roster.RoleTriage, cluster, events.Self) {
		return report.Summary{}, control.ErrNoOwner
	}
	ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
	defer cancel()
	key := workers.Key{Kind: events.KindCluster, Name: events.Self}
	summary, err := control.Ask[report.Summary](ctx, s.Stream, cluster, roster.RoleTriage, key, report.SummaryQuestion)
	if err == nil && summary.Cluster != nil && summary.Cluster.Name != cluster {
		// A spoke may answer on its own cluster's subject, and must not speak for another.
		return report.Summary{}, fmt.Errorf("the summary of cluster %s is about another", cluster)
	}
	return summary, err
}

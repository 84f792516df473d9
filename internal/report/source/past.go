package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// past reads the state at the source's moment, and what cannot be told of it.
func (s *Source) past(ctx context.Context, need Need) (*report.State, error) {
	past, err := s.Stream.SnapshotAt(ctx, need, s.At)
	if err != nil {
		return nil, err
	}
	gaps, err := s.Gaps(ctx, need.Clusters, stream.Period{Since: s.At, Until: s.At})
	if err != nil {
		return nil, err
	}
	state := &report.State{View: past.View, Now: s.At, Past: true, History: s.history, Archive: s.archive()}
	state.Horizon, state.Lost, state.Gaps = past.Horizon, past.Lost, gaps
	state.Caveats = state.Doubts()
	if past.Horizon.IsZero() && !past.Start.IsZero() {
		state.Caveats = append(state.Caveats, "History does not reach back that far: it begins at "+localTime(past.Start)+".")
	}
	return state, nil
}

// Gaps returns, by cluster, the gaps of some clusters or all that overlap a period,
// oldest first. One that no worker has ended yet lasts until now. Gaps may overlap.
func (s *Source) Gaps(ctx context.Context, clusters []string, period stream.Period) (map[string][]events.Gap, error) {
	// The roster comes first, so that a gap which ends meanwhile is in one of the two.
	var members roster.Roster
	if !s.OneOff {
		var err error
		if members, err = lease.ReadRoster(ctx, s.Stream, clusters); err != nil {
			return nil, err
		}
	}
	all := map[string][]events.Gap{}
	add := func(cluster string, gap events.Gap) {
		if period.Until.IsZero() || gap.From.Before(period.Until) {
			all[cluster] = append(all[cluster], gap)
		}
	}
	for cluster, open := range members.OpenGaps() {
		if len(clusters) == 0 || slices.Contains(clusters, cluster) {
			for _, gap := range open {
				add(cluster, gap)
			}
		}
	}

	if len(clusters) == 0 {
		clusters = []string{""}
	}
	for _, cluster := range clusters {
		err := s.Stream.History(ctx, stream.Query{Cluster: cluster, Kind: events.KindGap}, func(record *events.Record) error {
			if gap := workers.Decode[events.Gap](record).Value; gap != nil && gap.To.After(period.Since) {
				add(record.Cluster, *gap)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, gaps := range all {
		slices.SortStableFunc(gaps, func(a, b events.Gap) int { return a.From.Compare(b.From) })
	}
	return all, nil
}

// Omissions says in sentences what the events of a period may lack.
func (s *Source) Omissions(ctx context.Context, clusters []string, period stream.Period) ([]string, error) {
	var notes []string
	horizon, err := s.Stream.Horizon(ctx)
	if err != nil {
		return nil, err
	}
	if horizon.After(period.Since) {
		notes = append(notes, "History is whole only from "+localTime(horizon)+".")
	}
	limited, err := s.Stream.LimitedUntil(ctx)
	if err != nil {
		return nil, err
	}
	if limited.After(period.Since) && limited.After(horizon) {
		notes = append(notes, fmt.Sprintf("Until %s, only each object's last %d versions were kept.", localTime(limited), stream.FormerDepth))
	}

	gaps, err := s.Gaps(ctx, clusters, period)
	if err != nil {
		return nil, err
	}
	var latest events.Gap
	unwatched := map[string]bool{}
	for cluster, list := range gaps {
		for _, gap := range list {
			if !report.Observes(gap.Role) {
				continue
			}
			unwatched[cluster] = true
			if gap.To.After(latest.To) {
				latest = gap
			}
		}
	}
	if len(unwatched) > 0 {
		notes = append(notes, fmt.Sprintf("Changes may have gone unseen in %s while nobody was watching, last from %s to %s.",
			text.Some(slices.Sorted(maps.Keys(unwatched)), 5), localTime(latest.From), localTime(latest.To)))
	}
	return notes, nil
}

func localTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

package notify

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// A 5xx does not say whether the receiver is down or chokes on one notice. Only
// another notice can tell. If that one is taken, the first is set aside: it gets
// a failure record, the consumer moves on, and each round sends its finding's
// latest state until the receiver takes it.

// faulted reports whether err is a 5xx that names no time to come back.
func faulted(err error) bool {
	answer, ok := errors.AsType[*answerError](err)
	return ok && answer.status >= http.StatusInternalServerError && answer.retryAfter == 0
}

// isAside reports whether a finding is set aside. The record of a notice that
// was refused for good has one attempt.
func (s *sender) isAside(finding events.Ref) bool {
	failure := workers.Decode[events.Failure](s.mirror.View().Get(s.refusalRef(finding))).Value
	return failure != nil && failure.Attempts > 1
}

// overtake tries a notice that waits behind stuck. If the receiver takes it,
// stuck has one more try and is then set aside. msg is held meanwhile, so no
// replica delivers, and the ledger keeps the consumer from repeating the notice.
func (s *sender) overtake(ctx context.Context, consumer jetstream.Consumer, msg jetstream.Msg, stuck *events.Record) error {
	waiting, err := s.behind(ctx, stuck, consumer.CachedInfo().Created)
	if err != nil {
		return errors.Join(errLater, err)
	}
	// The receiver may choke on several, so each has its turn.
	for range waiting {
		n, news, err := s.news(ctx, waiting[s.turn%len(waiting)])
		s.turn++
		if err != nil {
			return err
		}
		if !news || s.aboutItself(n) || s.isAside(n.ref()) {
			continue
		}
		if _, wanted := s.destination.format(n, time.Now()); !wanted {
			continue
		}
		s.notBefore = time.Time{}
		_ = msg.InProgress() // at worst a replica repeats an attempt
		if err := s.deliver(ctx, n, false); err != nil {
			return err
		}
		_ = msg.InProgress()
		return s.handle(ctx, stuck, true)
	}
	return errLater
}

// behind returns the next event that the consumer will hand out of each finding
// but stuck's. Of those from before it was created, that is the last.
func (s *sender) behind(ctx context.Context, stuck *events.Record, created time.Time) ([]*events.Record, error) {
	var next []*events.Record
	index := map[events.Ref]int{}
	err := s.mirror.Stream().History(ctx, stream.Query{Kind: events.KindFinding, After: stuck.Sequence}, func(record *events.Record) error {
		switch i, seen := index[record.Ref]; {
		case record.Ref == stuck.Ref, len(s.Clusters) > 0 && !slices.Contains(s.clusters(), record.Cluster):
		case !seen:
			index[record.Ref], next = len(next), append(next, record)
		case record.Stored.Before(created):
			next[i] = record
		}
		return nil
	})
	return next, err
}

// aside returns the last event of each finding that is set aside.
func (s *sender) aside(told []notice) map[events.Ref]*events.Record {
	v, records := s.mirror.View(), map[events.Ref]*events.Record{}
	consider := func(ref events.Ref) {
		if last := v.Last(ref); last != nil && s.isAside(ref) {
			records[ref] = last
		}
	}
	for _, n := range told {
		consider(n.ref())
	}
	for _, cluster := range s.clusters() {
		for _, record := range v.Cluster(cluster).List(events.KindFinding) {
			consider(record.Ref)
		}
	}
	return records
}

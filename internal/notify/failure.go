package notify

import (
	"context"
	"errors"
	"math/bits"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

const (
	// outageAttempts is how many attempts in a row fail before that is recorded.
	outageAttempts = 4
	// outageWait has it recorded sooner, if the next attempt is that far off.
	outageWait = time.Minute
	// refusalLife is how long a refusal stays on record if nothing clears it.
	refusalLife = 24 * time.Hour
)

// A destination has two sorts of failure record: notify/<destination> under the
// fleet while the receiver is down, and notify/<destination>/<finding> in the
// finding's cluster for a notice that it refused or that is set aside.

func (s *sender) outageRef() events.Ref {
	return events.Ref{Cluster: events.Fleet, Kind: events.KindFailure, Name: Role + "/" + s.name}
}

func (s *sender) refusalRef(finding events.Ref) events.Ref {
	name := Role + "/" + s.name + "/" + finding.Name
	if len(name) > events.MaxNameBytes/2 { // triage builds a longer name from it
		name = Role + "/" + s.name + "/" + digest(8, finding.Name)
	}
	return events.Ref{Cluster: finding.Cluster, Kind: events.KindFailure, Name: name}
}

// aboutFailureOf reports whether n is about a failure record whose name begins
// with prefix.
func aboutFailureOf(n notice, prefix string) bool {
	return strings.HasPrefix(n.Name, string(events.KindFailure)+"/"+prefix)
}

// aboutItself reports whether n says that this destination fails, which is
// news only to the others.
func (s *sender) aboutItself(n notice) bool { return aboutFailureOf(n, s.outageRef().Name+"/") }

// outage returns the record of the receiver's outage, by whichever replica, or nil.
func (s *sender) outage() *events.Failure {
	return workers.Decode[events.Failure](s.mirror.View().Get(s.outageRef())).Value
}

// outageGauge tells of an outage where no other destination can.
func (s *sender) outageGauge() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name:        "rollcall_notification_outage_seconds",
		Help:        "How long a destination has held up its notices, or 0.",
		ConstLabels: prometheus.Labels{"destination": s.name},
	}, func() float64 {
		if outage := s.outage(); outage != nil {
			return max(0, time.Since(outage.Since).Seconds())
		}
		return 0
	})
}

func (s *sender) noteOutage(ctx context.Context, err error) {
	delay := s.delays.NextBackOff()
	if answer, ok := errors.AsType[*answerError](err); ok {
		delay = max(delay, answer.retryAfter)
	}
	s.notBefore = time.Now().Add(delay)
	if s.failures++; s.failures == 1 {
		s.since = time.Now().UTC()
	}
	doubled := bits.OnesCount(uint(s.failures)) == 1
	if doubled {
		zerolog.Ctx(ctx).Warn().Err(err).Int("attempts", s.failures).Stringer("retry", delay.Round(time.Millisecond)).Msg("cannot deliver a notice")
	}
	if (s.failures >= outageAttempts || delay >= outageWait) && (doubled || s.outage() == nil) {
		s.note(ctx, events.Event{Ref: s.outageRef(), Source: Role, Data: events.Failure{
			Role: Role, Key: s.name, Attempts: s.failures, Error: err.Error(), Since: s.since,
		}})
	}
}

func (s *sender) endOutage(ctx context.Context) {
	s.failures = 0
	s.delays.Reset()
	s.note(ctx, events.Deleted(Role, s.outageRef()))
}

func (s *sender) recordRefusal(ctx context.Context, n notice, why error) error {
	attempts, message := 1, "the receiver refused a notice; it will not be sent again"
	if faulted(why) {
		if s.isAside(n.ref()) {
			return nil
		}
		attempts, message = outageAttempts, "the receiver fails on one notice and takes others; it is set aside"
	}
	zerolog.Ctx(ctx).Error().Err(why).Stringer("finding", n.ref()).Msg(message)
	// Each record is a finding in turn. Two receivers that refuse everything
	// would otherwise keep each other busy forever.
	if aboutFailureOf(n, Role+"/") {
		return nil
	}
	ref := s.refusalRef(n.ref())
	_, err := s.mirror.Put(ctx, events.Event{Ref: ref, Source: Role, Data: events.Failure{
		Role: Role, Key: strings.TrimPrefix(ref.Name, Role+"/"), Attempts: attempts, Error: why.Error(), Since: n.Time.UTC(),
	}})
	if errors.Is(err, stream.ErrFull) {
		return nil // it is logged, and the notice that the stream is full may be next
	}
	return err
}

func (s *sender) clearRefusal(ctx context.Context, finding events.Ref) {
	s.note(ctx, events.Deleted(Role, s.refusalRef(finding)))
}

// expireRefusals spares the records of the findings that are set aside.
func (s *sender) expireRefusals(ctx context.Context, aside map[events.Ref]*events.Record) {
	spared := map[events.Ref]bool{}
	for finding := range aside {
		spared[s.refusalRef(finding)] = true
	}
	for _, cluster := range s.clusters() {
		for _, record := range s.mirror.View().Cluster(cluster).List(events.KindFailure) {
			if strings.HasPrefix(record.Name, s.outageRef().Name+"/") && time.Since(record.Stored) > refusalLife && !spared[record.Ref] {
				s.note(ctx, events.Deleted(Role, record.Ref))
			}
		}
	}
}

// note publishes an event that delivery should not wait for. A later attempt or
// round makes up for one that is lost.
func (s *sender) note(ctx context.Context, event events.Event) {
	if _, err := s.mirror.Put(ctx, event); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Stringer("failure", event.Ref).Msg("cannot update a failure record")
	}
}

package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

const (
	// lossSource is the source of the pause that records a loss.
	lossSource = "rollcall/storage"
	// maxLostBytes limits what that pause says.
	maxLostBytes = 2 << 10
	// namedObjects is how many objects the report of a loss names.
	namedObjects = 5
	// DurablePrefix begins the name of each of rollcall's durable consumers of [Events].
	DurablePrefix = "notify-"
)

// PauseAll is the pause of all roles in all clusters.
func PauseAll() events.Ref {
	return events.Ref{Cluster: events.Fleet, Kind: events.KindPause, Name: events.Self}
}

// losses holds what is known to be lost and has yet to be recorded.
type losses struct {
	// recording is held for the whole of an audit.
	recording sync.Mutex
	// searched is when an audit last read the whole stream.
	searched time.Time
	// audited says that the stream has been held against its mark before.
	audited bool
	// vanished counts the events that were then missing for no known reason.
	vanished int

	mu   sync.Mutex
	what []string
	// putBack are lost pauses and silences that a view still had.
	putBack []*events.Record
}

func (l *losses) add(what []string, putBack ...*events.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, one := range what {
		if !slices.Contains(l.what, one) {
			l.what = append(l.what, one)
		}
	}
	l.putBack = append(l.putBack, putBack...)
}

func (l *losses) pending() (what []string, putBack []*events.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.what, l.putBack
}

// forget drops what an earlier call of pending returned.
func (l *losses) forget(what []string, putBack []*events.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.what, l.putBack = l.what[len(what):], l.putBack[len(putBack):]
}

// Unsound returns why the stream is no ground for an outside write although no
// pause says so: it takes no write, or a loss has yet to be recorded.
func (s *Stream) Unsound() error {
	if what, _ := s.losses.pending(); len(what) > 0 {
		return errors.New("stored events were lost")
	}
	return s.Fault()
}

// Lost returns what the stream has lost since outside writes were last resumed, or "".
func (s *Stream) Lost(ctx context.Context) (string, error) {
	record, err := s.Last(ctx, PauseAll())
	return pauseIn(record).Lost, err
}

// pauseIn returns the zero pause for a record that is nil, deleted or invalid.
func pauseIn(record *events.Record) events.Pause {
	if record != nil && !record.Deleted() {
		if pause := workers.Decode[events.Pause](record).Value; pause != nil {
			return *pause
		}
	}
	return events.Pause{}
}

// recordLosses pauses all outside writes, with a pause that says what was lost. Triage
// makes a finding of that, so both last until a person resumes.
func (s *Stream) recordLosses(ctx context.Context) error {
	what, putBack := s.losses.pending()
	if len(what) == 0 {
		return nil
	}
	pause := events.Pause{Reason: "stored events were lost", By: "rollcall"}
	for _, record := range putBack {
		if record.Ref == PauseAll() {
			pause = pauseIn(record)
		} else if err := s.Append(ctx, &nats.Msg{Subject: record.Subject(), Data: record.Body}); err != nil {
			return err
		}
	}
	if err := s.resetDurables(ctx); err != nil {
		return err
	}
	last, err := s.Last(ctx, PauseAll())
	if err != nil {
		return err
	}
	if last != nil && !last.Deleted() {
		pause = pauseIn(last) // a person's reason stays
	}
	for _, one := range what {
		if !strings.Contains(pause.Lost, one) {
			pause.Lost = text.Clip(strings.TrimPrefix(pause.Lost+"; "+one, "; "), maxLostBytes)
		}
	}
	if _, err := s.Publish(ctx, events.Changed(lossSource, events.Fleet, events.Self, pause)); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Error().Strs("lost", what).Msg("stored events were lost; outside writes are paused until rollcall resume")
	s.losses.forget(what, putBack)
	return nil
}

// resetDurables drops the consumers that remember a sequence, since the server gives
// out those of a lost end again. Their owners make them anew.
func (s *Stream) resetDurables(ctx context.Context) error {
	handle, err := s.handle(ctx, Events)
	if err != nil {
		return err
	}
	err = s.Call(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.", func(ctx context.Context) error {
		names := handle.ConsumerNames(ctx)
		var errs []error
		for name := range names.Name() {
			if !strings.HasPrefix(name, DurablePrefix) {
				continue
			}
			if err := handle.DeleteConsumer(ctx, name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
				errs = append(errs, err)
			}
		}
		return errors.Join(append(errs, names.Err())...)
	})
	if err != nil && !errors.Is(err, ErrRefused) {
		return fmt.Errorf("resetting the consumers of notices: %w", err)
	}
	return nil
}

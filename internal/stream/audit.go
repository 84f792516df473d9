package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/text"
)

// markSubject is the key of the lease bucket that holds the mark.
const markSubject = LeasePrefix + events.Fleet + ".mark"

// maxDeletedDetails is how many removed sequences are worth fetching for the sake of
// the server's list of lost ones, which comes only together with them.
const maxDeletedDetails = 100_000

// searchEvery is how often, at most, the whole stream is read in search of damage.
const searchEvery = time.Minute

// longestSweep is how long after moving the horizon the janitor may still be removing events.
const longestSweep = 10 * time.Minute

// A mark says how far the stream had come. It lies in other files than the events,
// so it shows a loss even to a process that has just started.
type mark struct {
	Created  time.Time `json:"created"`
	Sequence uint64    `json:"sequence"`
	Stored   time.Time `json:"stored"`
	Events   uint64    `json:"events"`
	// Dropped is how many events the server had given up as damaged.
	Dropped int `json:"dropped,omitempty"`
	// Unreadable is the last report of events that the server holds and cannot read.
	Unreadable string `json:"unreadable,omitempty"`
}

func (m mark) removed() uint64 { return m.Sequence - m.Events }

// Audit looks for signs that stored events were lost, and records what it finds:
// see [events.Pause.Lost]. It takes the permissions of a hub.
func (s *Stream) Audit(ctx context.Context) error { return s.audit(ctx, func(bool) {}) }

// audit calls look, with whether there is a loss, before it records that.
func (s *Stream) audit(ctx context.Context, look func(lost bool)) error {
	s.losses.recording.Lock()
	defer s.losses.recording.Unlock()
	last, next, markErr := s.checkMark(ctx)
	s.losses.audited = s.losses.audited || markErr == nil
	if markErr == nil && s.opts.Store == nil { // an embedded server finds these itself
		markErr = s.checkSuspicion(ctx, &next)
	}
	recorded := false
	record := func(byStream map[string][]string) error {
		if s.losses.vanished > 0 && len(byStream[Events]) == 0 { // which would say more of them
			s.losses.add([]string{text.Count(s.losses.vanished, "event") + " vanished while rollcall was not running, as with a missing block file"})
		}
		s.losses.vanished = 0
		for name, what := range byStream {
			switch {
			case name == Events:
				s.losses.add(what)
			case irreplaceable(name):
				s.losses.add([]string{"in stream " + name + ", " + strings.Join(what, "; ")})
			default:
				zerolog.Ctx(ctx).Warn().Str("stream", name).Strs("lost", what).Msg("a damaged stream lost what rollcall can make again")
			}
		}
		what, _ := s.losses.pending()
		look(len(what) > 0)
		recorded = true
		return s.recordLosses(ctx)
	}
	var err error
	if s.opts.Store != nil {
		err = s.opts.Store.ReportLosses(record)
	}
	if !recorded {
		err = errors.Join(err, record(nil))
	}
	if err != nil || markErr != nil || next == last || s.Fault() != nil {
		return errors.Join(err, markErr)
	}
	body, _ := json.Marshal(next) // numbers, and times that were read from JSON
	return s.Append(ctx, &nats.Msg{Subject: markSubject, Data: body})
}

// checkMark holds the stream against the last mark, notes what is lost, and returns the next mark.
func (s *Stream) checkMark(ctx context.Context) (last, next mark, err error) {
	// The mark is read first, so it cannot be ahead of a stream that is whole.
	stored, err := s.lastMessage(ctx, Leases, markSubject)
	if err != nil {
		return last, next, err
	}
	_ = json.Unmarshal(stored.Body, &last) // none is as good as a first one
	info, err := s.Info(ctx, Events)
	if err == nil && info.Config.Replicas > 1 && info.State.LastSeq < last.Sequence && retry.Sleep(ctx, time.Second) {
		info, err = s.Info(ctx, Events) // a new leader may still have been catching up
	}
	if err != nil {
		return last, next, err
	}
	if isLeaderless(info) {
		return last, last, nil
	}
	state := info.State
	next = mark{Created: info.Created.UTC(), Sequence: state.LastSeq, Stored: state.LastTime.UTC(), Events: state.Msgs}
	next.Dropped, next.Unreadable = last.Dropped, last.Unreadable
	// A stream that was wiped or restored holds nothing as old as the mark.
	if next == last || state.Msgs == 0 || state.FirstTime.After(last.Stored) {
		return last, next, nil
	}
	err = s.noteLosses(ctx, info, last, &next, stored.Stored)
	return last, next, err
}

// noteLosses notes what the stream has lost between two marks. The first was stored at markedAt.
func (s *Stream) noteLosses(ctx context.Context, info *jetstream.StreamInfo, last mark, next *mark, markedAt time.Time) (err error) {
	state := info.State
	var dropped int
	if next.removed() > last.removed() && state.NumDeleted <= maxDeletedDetails && s.opts.Store == nil {
		if dropped, err = s.newlyDropped(ctx, last, next); err != nil {
			return err
		}
	}
	marked, err := s.askLeader(ctx, leaderQuery{Sequence: last.Sequence})
	if err != nil {
		return err
	}
	switch standalone := info.Cluster == nil || info.Cluster.Name == ""; {
	case state.LastSeq < last.Sequence, marked.Sequence != 0 && !marked.Stored.Equal(last.Stored):
		s.losses.add([]string{fmt.Sprintf("the stream has lost its end, up to the event of %s", last.Stored.Format(time.RFC3339))})
	case dropped > 0:
		s.losses.add([]string{"NATS has dropped " + text.Count(dropped, "event") + " of a damaged block"})
	case next.removed() <= last.removed():
	case standalone && !next.Created.Equal(last.Created):
		s.losses.add([]string{"NATS could not open the stream, and has made it anew from what it could read"})
	case s.opts.Store != nil && !s.losses.audited && info.Config.MaxMsgsPerSubject <= 0 && info.Config.MaxAge == 0:
		// The embedded server has just started, so nobody has been able to remove anything.
		if swept, err := s.sweptSince(ctx, last, markedAt); err != nil || swept {
			return err
		}
		s.losses.vanished = int(next.removed() - last.removed())
	}
	return nil
}

// sweptSince reports whether the janitor may have removed events after a mark, or after a moment.
func (s *Stream) sweptSince(ctx context.Context, last mark, moment time.Time) (bool, error) {
	horizon, err := s.Last(ctx, events.Ref{Cluster: events.Fleet, Kind: events.KindHorizon, Name: events.Self})
	return horizon != nil && (horizon.Sequence > last.Sequence || moment.Sub(horizon.Stored) < longestSweep), err
}

// checkSuspicion finds out whether a reading came up short because of damage. Such
// events stay in the stream, so the mark keeps them from being reported twice.
func (s *Stream) checkSuspicion(ctx context.Context, next *mark) error {
	if time.Since(s.losses.searched) < searchEvery || !s.suspect.Load() {
		return nil
	}
	s.losses.searched = time.Now()
	unreadable, err := s.findUnreadable(ctx)
	if err != nil {
		return err
	}
	s.suspect.Store(false)
	if unreadable != "" && unreadable != next.Unreadable {
		next.Unreadable = unreadable
		s.losses.add([]string{unreadable})
	}
	return nil
}

// newlyDropped returns how many events the server has given up as damaged between
// two marks, and notes its total in the later one.
func (s *Stream) newlyDropped(ctx context.Context, last mark, next *mark) (int, error) {
	var answer struct {
		State struct {
			Lost struct{ Msgs []uint64 }
		}
	}
	if err := s.request(ctx, api("STREAM.INFO", Events), map[string]bool{"deleted_details": true}, &answer); err != nil {
		return 0, err
	}
	next.Dropped = len(answer.State.Lost.Msgs)
	dropped := next.Dropped - last.Dropped
	if dropped <= 0 || uint64(dropped) > next.removed()-last.removed() {
		return 0, nil
	}
	// A server that crashes soon after a sweep lists the swept blocks as lost.
	if swept, err := s.sweptSince(ctx, last, time.Now()); err != nil || swept {
		return 0, err
	}
	return dropped, nil
}

// leaderQuery names one event, by one of its fields.
type leaderQuery struct {
	Sequence uint64 `json:"seq,omitempty"`
	LastOf   string `json:"last_by_subj,omitempty"`
}

// askLeader returns an event's sequence and time, or a zero message. The client
// library would ask any replica, even one that lags.
func (s *Stream) askLeader(ctx context.Context, query leaderQuery) (Message, error) {
	var answer struct {
		Message struct {
			Seq  uint64
			Time time.Time
		}
	}
	err := s.request(ctx, api("STREAM.MSG.GET", Events), query, &answer)
	if errorCode(err) == jetstream.JSErrCodeMessageNotFound {
		return Message{}, nil
	}
	return Message{Sequence: answer.Message.Seq, Stored: answer.Message.Time}, err
}

// request calls JetStream's API where the client library has no method for it.
func (s *Stream) request(ctx context.Context, subject string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	return s.Call(ctx, subject, func(ctx context.Context) error {
		reply, err := s.conn.RequestWithContext(ctx, subject, body)
		if err != nil {
			return err
		}
		var refusal struct{ Error *jetstream.APIError }
		if json.Unmarshal(reply.Data, &refusal) == nil && refusal.Error != nil {
			return refusal.Error
		}
		return json.Unmarshal(reply.Data, answer)
	})
}

package stream

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/retry"
)

// Sink is a copy of the last message of each subject, under construction.
// Its methods are never called at the same time.
type Sink interface {
	// Apply takes the next message.
	Apply(Message)
	// Replayed says that the copy is now whole. Apply goes on with live messages.
	Replayed(*Session)
}

// Session is one unbroken reading of a stream: a replay, and what came after it.
type Session struct {
	// Created is the stream's creation time, which changes when it is wiped.
	Created time.Time
	// Skew is how far the server's clock is ahead of ours.
	Skew time.Duration

	stop      context.CancelCauseFunc
	s         *Stream
	name      string
	consumers []*consumer
}

// Replicate keeps a copy of the subjects of stream name that match the filters,
// until ctx ends. Whenever a message may have been lost it starts over with a
// new sink, which is also how it recovers from an outage or a wipe.
func (s *Stream) Replicate(ctx context.Context, name string, filters []string, newSink func() Sink) error {
	log := zerolog.Ctx(ctx).With().Str("stream", name).Logger()
	delays := retry.Forever(50*time.Millisecond, time.Second)
	worked, logged := false, false
	for {
		sink := newSink()
		err := s.runSession(ctx, name, filters, sink.Apply, func(session *Session) {
			worked, logged = true, false
			delays.Reset()
			sink.Replayed(session)
		})
		if errors.Is(err, ErrNoStream) && s.writer.Load() {
			if ensureErr := s.Ensure(ctx); ensureErr != nil {
				err = ensureErr
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, ErrRefused) && !worked:
			return err // a mistake in the settings, not an outage
		case errors.Is(err, errRebuilding), errors.Is(err, errOvertaken):
			continue
		case !logged:
			logged = true
			log.Warn().Err(err).Msg("lost track of the stream; replaying it")
		}
		// Many spokes lose track at once, and must not all come back at once.
		retry.Sleep(ctx, delays.NextBackOff()+rand.N(s.stagger()+1))
	}
}

// Scan hands over the last message of each subject of stream name that matches
// the filters. A subject that changes meanwhile comes again. Delete events that nothing
// rests on may be left out.
func (s *Stream) Scan(ctx context.Context, name string, filters []string, apply func(Message)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	done := false
	err := s.runSession(ctx, name, filters, apply, func(*Session) {
		done = true
		stop()
	})
	switch {
	case done:
		return nil
	case errors.Is(err, errSkipped):
		return s.Scan(ctx, name, filters, apply)
	}
	return err
}

// runSession reads until it fails, and returns why.
func (s *Stream) runSession(ctx context.Context, name string, filters []string, apply func(Message), replayed func(*Session)) error {
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)

	var mu sync.Mutex // serializes the consumers, and replayed with them
	handle := func(msg Message) error {
		mu.Lock()
		defer mu.Unlock()
		apply(msg)
		return nil
	}
	session := &Session{s: s, name: name, stop: fail}
	var x index
	var after, from uint64
	if name == Events {
		var err error
		if x, after, err = s.loadPresent(ctx, filters, handle); err != nil {
			return err
		}
	}
	if after > 0 {
		from = after + 1
	}
	for _, filter := range filters {
		c, err := s.open(ctx, name, filter, from)
		if err != nil {
			return err
		}
		c.advance(position{sequence: after})
		session.consumers = append(session.consumers, c)
		session.Created, session.Skew = c.stream.Created, time.Until(c.handle.CachedInfo().TimeStamp)
		running.Go(func() { fail(c.run(ctx, handle)) })
	}
	if err := session.replay(ctx); err != nil {
		fail(err)
		return context.Cause(ctx)
	}
	if err := s.confirm(ctx, x, after); err != nil {
		return err
	}
	mu.Lock()
	replayed(session)
	mu.Unlock()
	<-ctx.Done()
	return context.Cause(ctx)
}

// replay waits until every subject has been applied. A consumer sends only the
// newer message of a subject that was rewritten, so to stop too early would
// leave that subject absent, not merely old.
func (session *Session) replay(ctx context.Context) error {
	info, err := session.s.Info(ctx, session.name) // as it is after the consumers were made
	if err != nil {
		return err
	}
	// Where a write removes the message before it, a subject can move past any
	// sequence that we might aim for: read until nothing is pending.
	if info.Config.MaxMsgsPerSubject == 1 {
		return session.reach(ctx, math.MaxUint64)
	}
	if err := session.reach(ctx, info.State.LastSeq); err != nil || session.name != Events {
		return err
	}
	return session.checkReplay(info)
}

func (session *Session) reach(ctx context.Context, sequence uint64) error {
	for _, c := range session.consumers {
		if err := c.catchUp(ctx, sequence); err != nil {
			return err
		}
	}
	return nil
}

// Restart ends the reading, so that a new one begins with a replay.
func (session *Session) Restart() { session.stop(errRebuilding) }

// Live reports whether the reading still goes on.
func (session *Session) Live() bool {
	for _, c := range session.consumers {
		if !c.live() {
			return false
		}
	}
	return true
}

// CatchUp waits until all that is stored now has been applied.
func (session *Session) CatchUp(ctx context.Context) error {
	info, err := session.s.Info(ctx, session.name)
	if err != nil {
		return err
	}
	if !session.Live() || !info.Created.Equal(session.Created) && !session.consumersExist(ctx) {
		session.Restart()
		return errRebuilding
	}
	return session.reach(ctx, info.State.LastSeq)
}

var errRebuilding = errors.New("the view of the stream is being rebuilt")

// consumersExist settles whether a new creation time is a wipe, or only
// another server's record of the same stream.
func (session *Session) consumersExist(ctx context.Context) bool {
	_, err := session.consumers[0].info(ctx)
	return err == nil
}

package notify

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
)

const (
	// vanishRounds is how many rounds a finding must be missing, with no delete
	// event, to count as resolved. After a wipe, triage needs time to say it again.
	vanishRounds = 4
	// repeatBatch is how many alerts are sent again in one request.
	repeatBatch = 100
)

// round does what no event asks for.
func (s *sender) round(ctx context.Context, consumer jetstream.Consumer) error {
	told, err := s.ledger.list(ctx)
	if err != nil {
		return err
	}
	aside := s.aside(told)
	s.expireRefusals(ctx, aside)
	if err := s.repeat(ctx, told); err != nil {
		return err
	}
	// While events wait, one of them may be the finding's own end.
	if n, err := s.pending(ctx, consumer); err != nil || n > 0 || !s.mirror.Live() {
		return err
	}
	for _, record := range aside {
		if err := s.handle(ctx, record, true); err != nil {
			return err
		}
		if n, err := s.pending(ctx, consumer); err != nil || n > 0 {
			return err // what is new comes first
		}
	}
	if err := s.resolveVanished(ctx, slices.DeleteFunc(told, func(n notice) bool { return aside[n.ref()] != nil })); err != nil {
		return err
	}
	s.endOutage(ctx) // nothing waits, though no request may have gone out to show it
	return nil
}

func (s *sender) repeat(ctx context.Context, told []notice) error {
	if s.destination.repeat == nil {
		return nil
	}
	firing := slices.DeleteFunc(slices.Clone(told), func(n notice) bool { return !n.firing() })
	for batch := range slices.Chunk(firing, repeatBatch) {
		err := s.post(ctx, s.destination.repeat(batch, time.Now()), false)
		if refused(err) {
			err = s.recordRefusal(ctx, batch[0], err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolveVanished ends the findings whose delete event the consumer never saw,
// because their subject was purged or the stream wiped.
func (s *sender) resolveVanished(ctx context.Context, told []notice) error {
	missing := map[events.Ref]int{}
	for _, n := range told {
		if s.mirror.View().Get(n.ref()) == nil {
			missing[n.ref()] = s.missing[n.ref()] + 1
		}
	}
	s.missing = missing
	for _, n := range told {
		if missing[n.ref()] > vanishRounds {
			n.ID, n.Transition, n.Time = digest(16, n.ID), resolved, time.Now()
			if err := s.deliver(ctx, n, s.isAside(n.ref())); err != nil {
				return err
			}
		}
	}
	return nil
}

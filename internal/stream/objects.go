package stream

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
)

// Objects names every object of a kind that has a stored event, deleted ones too.
// It reads the stream's index of subjects, and no event.
func (s *Stream) Objects(ctx context.Context, kind events.Kind) ([]events.Ref, error) {
	handle, err := s.handle(ctx, Events)
	if err != nil {
		return nil, err
	}
	var info *jetstream.StreamInfo
	err = s.Call(ctx, api("STREAM.INFO", Events), func(ctx context.Context) error {
		info, err = handle.Info(ctx, jetstream.WithSubjectFilter(events.SubjectPrefix+"*."+string(kind)+".>"))
		return err
	})
	if err != nil {
		return nil, err
	}
	refs := make([]events.Ref, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		if ref, err := events.ParseSubject(subject); err == nil {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

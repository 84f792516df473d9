package stream

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
)

// Count returns how full the stream is, and how many versions of one object it
// holds. It takes one request and no consumer, so it suits the many writers
// that each keep a single object.
func (s *Stream) Count(ctx context.Context, ref events.Ref) (Usage, uint64, error) {
	request, err := json.Marshal(map[string]string{"subjects_filter": ref.Subject()})
	if err != nil {
		return Usage{}, 0, err
	}
	var info struct {
		jetstream.StreamInfo
		Error *jetstream.APIError `json:"error"`
	}
	subject := api("STREAM.INFO", Events)
	err = s.Call(ctx, subject, func(ctx context.Context) error {
		reply, err := s.conn.RequestWithContext(ctx, subject, request)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(reply.Data, &info); err != nil {
			return fmt.Errorf("reading the stream's state: %w", err)
		}
		if info.Error != nil {
			return info.Error
		}
		return nil
	})
	if err != nil {
		return Usage{}, 0, err
	}
	return Usage{Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes, Created: info.Created}, info.State.Subjects[ref.Subject()], nil
}

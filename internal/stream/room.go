package stream

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// blindShare is the share of the stream that a mirror may fill before it asks again
// how full that is. Each other writer can so carry it that far past a limit.
const blindShare = 0.002

// fillLimit returns how full the stream may be for an object's event to be published.
func fillLimit(ref events.Ref) float64 {
	switch ref.Kind {
	case events.KindPause, events.KindSilence, events.KindHorizon:
		return 1
	case events.KindSync, events.KindFinding, events.KindIncident:
		if ref.Cluster == events.Fleet {
			return 1 // it may say that the stream is full
		}
		return view.FillUrgent
	default:
		return view.FillFull
	}
}

// room is a mirror's estimate of how full the stream is: the server's last word, and
// all that the mirror has sent since, answered or not.
type room struct {
	// asking is held while the server is asked.
	asking sync.Mutex
	// sent and answered count bytes, and only grow.
	sent, answered atomic.Int64
	last           atomic.Pointer[usageReading]
}

type usageReading struct {
	Usage
	// answered is the count of that name just before the server was asked.
	answered int64
}

func (r *room) usage() Usage {
	last := r.last.Load()
	if last == nil {
		return Usage{}
	}
	usage := last.Usage
	usage.Bytes += r.sent.Load() - last.answered
	return usage
}

func (r *room) refresh(ctx context.Context, s *Stream) error {
	r.asking.Lock()
	defer r.asking.Unlock()
	answered := r.answered.Load()
	usage, err := s.Usage(ctx)
	if err == nil {
		r.last.Store(&usageReading{Usage: usage, answered: answered})
	}
	return err
}

// outdated reports whether the server must be asked before more is sent.
func (r *room) outdated() bool {
	last := r.last.Load()
	return last == nil || last.MaxBytes > 0 && float64(r.answered.Load()-last.answered) > blindShare*float64(last.MaxBytes)
}

// take counts bytes as sent, unless the stream is as full as limit. At a limit of 1,
// the server decides.
func (r *room) take(bytes int64, limit float64) bool {
	if limit < 1 && r.usage().Fill() >= limit {
		return false
	}
	r.sent.Add(bytes)
	return true
}

package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

const (
	// keepAlive is how often a quiet stream of events shows proxies that it is in use.
	keepAlive = 15 * time.Second
	// pulseEvery is how often a live stream says how things stand.
	pulseEvery = 2 * time.Second
	// liveBacklog is how many changes may wait for the client of a live stream, and
	// liveBacklogBytes how large their records may be together.
	liveBacklog      = 256
	liveBacklogBytes = 1 << 20
)

// eventStream writes server-sent events. It is safe for concurrent use.
type eventStream struct {
	mu   sync.Mutex
	w    http.ResponseWriter
	open bool
	// encoding is shared by all streams.
	encoding *semaphore.Weighted
}

// send writes one event, or a comment. The first call commits the reply to success.
func (es *eventStream) send(event string) error {
	es.mu.Lock()
	defer es.mu.Unlock()
	if !es.open {
		es.open = true
		es.w.Header().Set("Content-Type", "text/event-stream")
		es.w.Header().Set("Cache-Control", "no-store")
		es.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	}
	return write(es.w, []byte(event+"\n\n"))
}

// sendEncoded waits for its turn to call encode, and sends the result.
func (es *eventStream) sendEncoded(ctx context.Context, encode func() (string, error)) error {
	if err := es.encoding.Acquire(ctx, 1); err != nil {
		return err
	}
	event, err := encode()
	es.encoding.Release(1)
	if err != nil {
		return err
	}
	return es.send(event)
}

// encodeJSON returns an event with these fields, and with value as its data.
func encodeJSON(fields string, value any) (string, error) {
	data, err := json.Marshal(value)
	return fields + "data: " + string(data), err
}

// encodeRecord returns a stored record as an event that a client can resume after.
func encodeRecord(record *events.Record) (string, error) {
	id := fmt.Sprintf("id: %d-%d\n", record.Sequence, record.Stored.UnixNano())
	if _, err := record.Event(); err != nil {
		return encodeJSON(id+"event: invalid\n", timeline.Compare(nil, record))
	}
	var line bytes.Buffer // anyone's publisher may have indented the body
	err := json.Compact(&line, record.Body)
	return id + "data: " + line.String(), err
}

// serveStream returns only an error that the client can still be sent.
func (s *server) serveStream(w http.ResponseWriter, q *request, follow func(*request, *eventStream) error) error {
	if q.Method == http.MethodHead {
		w.Header().Set("Content-Type", "text/event-stream")
		return nil
	}
	if !s.following.TryAcquire(1) {
		return errorf(http.StatusTooManyRequests, "%d event streams are open, which is the limit", maxFollowers)
	}
	defer s.following.Release(1)
	es := &eventStream{w: w, encoding: s.encoding}
	if err := follow(q, es); !es.open {
		return err
	}
	return nil
}

// events reads from a consumer of its own, which NATS holds back for a slow
// client while everyone else goes on.
func (s *server) events(q *request, es *eventStream) error {
	filter := q.filter()
	query, stored, err := resume(queryFor(filter), cmp.Or(q.Header.Get("Last-Event-ID"), q.values.Get("after")))
	if err := cmp.Or(q.err, err); err != nil {
		return err
	}
	info, err := s.Mirror.Stream().Info(q.Context(), stream.Events)
	if err != nil {
		return err
	}
	switch {
	case !stored.IsZero() && stored.Before(info.Created):
		query.After = 0 // the ID is from before a wipe, and its sequence means nothing now
	case query.After == 0 && !filter.Since.Before(q.now):
		query.After = info.State.LastSeq
	}
	if query.After == 0 && !filter.Since.IsZero() {
		if query.After, err = s.Mirror.Stream().Start(q.Context(), filter.Since); err != nil {
			return err
		}
	}
	if err := es.send("retry: 2000"); err != nil {
		return err
	}

	ctx, stop := context.WithCancel(q.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		defer stop()
		for retry.Sleep(ctx, keepAlive) {
			if es.send(":") != nil {
				return
			}
		}
	})
	query.Follow, query.Slow = true, true
	return s.Mirror.Stream().History(ctx, query, func(record *events.Record) error {
		if !filter.Concerns(record.Ref) || !filter.Within(record) {
			return nil
		}
		return es.sendEncoded(ctx, func() (string, error) { return encodeRecord(record) })
	})
}

// resume reads an event's ID: its sequence, and optionally when it was stored.
func resume(query stream.Query, id string) (_ stream.Query, stored time.Time, err error) {
	if id == "" {
		return query, time.Time{}, nil
	}
	sequence, nanoseconds, dated := strings.Cut(id, "-")
	query.After, err = strconv.ParseUint(sequence, 10, 63)
	if err == nil && dated {
		var n int64
		n, err = strconv.ParseInt(nanoseconds, 10, 64)
		stored = time.Unix(0, n)
	}
	if err != nil {
		return query, time.Time{}, errorf(http.StatusBadRequest, "%.70q is not the ID of an event", id)
	}
	return query, stored, nil
}

// pulse is the data of a live stream's events of that name.
type pulse struct {
	// Following says that the process is following the stream.
	Following bool `json:"following"`
	// Missed says that changes were left out since the last pulse.
	Missed bool `json:"missed,omitempty"`
}

// live hears of changes from the process's own view, which must never wait.
func (s *server) live(q *request, es *eventStream) error {
	filter := timeline.Filter{Clusters: q.clusters}
	backlog := make(chan workers.Change, liveBacklog)
	backlogBytes := semaphore.NewWeighted(liveBacklogBytes)
	var missed atomic.Bool
	defer s.Mirror.Subscribe(stream.Subscriber{
		Rebuilt: func() { missed.Store(true) },
		Changed: func(change workers.Change) {
			if !filter.Concerns(change.Ref) && change.Cluster != events.Fleet {
				return
			}
			if change.New == nil {
				change.New = s.Mirror.View().Last(change.Ref)
			}
			if change.New == nil {
				return
			}
			if !backlogBytes.TryAcquire(size(change)) {
				missed.Store(true)
				return
			}
			select {
			case backlog <- change:
			default:
				backlogBytes.Release(size(change))
				missed.Store(true)
			}
		},
	})()

	beat := func() error {
		event, err := encodeJSON("event: pulse\n", pulse{Following: s.Mirror.Live(), Missed: missed.Swap(false)})
		if err != nil {
			return err
		}
		return es.send(event)
	}
	ticker := time.NewTicker(pulseEvery)
	defer ticker.Stop()
	err := beat()
	for err == nil {
		select {
		case <-q.Context().Done():
			return nil
		case <-ticker.C:
			err = beat()
		case change := <-backlog:
			err = es.sendEncoded(q.Context(), func() (string, error) { return encodeJSON("", timeline.Compare(change.Old, change.New)) })
			backlogBytes.Release(size(change))
		}
	}
	return err
}

// size returns how many bytes of records a change keeps in memory.
func size(change workers.Change) int64 {
	n := len(change.New.Body)
	if change.Old != nil {
		n += len(change.Old.Body)
	}
	return int64(n)
}

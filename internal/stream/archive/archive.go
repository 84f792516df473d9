// Package archive keeps what must outlast history: closed incidents, who was told
// of them, and the spans from which availability is worked out.
//
// It is a stream of its own, so a year of it costs a view nothing. A [Keeper] fills
// it from history now and then. A reader adds the events that have come since, and
// so is never behind. The subjects, after [stream.ArchivePrefix], are:
//
//	_fleet.cursor            how far history has been read
//	CLUSTER.book             the open spans, and the latest closed ones
//	CLUSTER.page.N           older spans
//	CLUSTER.incident.DAY     the incidents that opened on a day
//	CLUSTER.incident.minor   the latest incidents that needed nobody
//	CLUSTER.told.DAY         the notices about the incidents of a day
package archive

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// Archive is the archive of a stream. It is a report.Archive.
type Archive struct {
	Stream *stream.Stream
}

// subject joins a cluster and further tokens. No cluster stands for all.
func subject(cluster string, tokens ...string) string {
	token := "*"
	if cluster != "" {
		token = events.ClusterToken(cluster)
	}
	return stream.ArchivePrefix + token + "." + strings.Join(tokens, ".")
}

// orAll returns the clusters to read one by one, where "" stands for all.
func orAll(clusters []string) []string {
	if len(clusters) == 0 {
		return []string{""}
	}
	return clusters
}

// position is a place in history.
type position struct {
	// Created tells the stream from one that a wipe or a restore has put in its place.
	Created  time.Time `json:"created"`
	Sequence uint64    `json:"sequence"`
	// Loss is when the stream last lost events to damage. That may make it use sequences again.
	Loss time.Time `json:"loss,omitzero"`
	// Time is when that was the end of history.
	Time time.Time `json:"time"`
}

// leadsTo reports whether history goes on from p to a later position.
func (p position) leadsTo(end position) bool {
	return p.Created.Equal(end.Created) && p.Sequence <= end.Sequence && !end.Loss.After(p.Loss)
}

// backlog is the part of history that the archive does not have yet.
type backlog struct {
	cursor position
	// stored is the sequence of the cursor's message.
	stored uint64
	end    position
}

func (a Archive) backlog(ctx context.Context) (backlog, error) {
	msg, err := a.Stream.LastArchived(ctx, subject(events.Fleet, "cursor"))
	if err != nil {
		return backlog{}, err
	}
	b := backlog{stored: msg.Sequence}
	_ = json.Unmarshal(msg.Body, &b.cursor) // with none, or a damaged one, all is read again
	b.end, err = a.end(ctx)
	return b, err
}

func (a Archive) end(ctx context.Context) (position, error) {
	now := time.Now().UTC()
	info, err := a.Stream.Info(ctx, stream.Events)
	if err != nil {
		return position{}, err
	}
	loss, err := a.lastLoss(ctx)
	return position{Created: info.Created, Sequence: info.State.LastSeq, Loss: loss, Time: now}, err
}

// lastLoss returns when a loss was last recorded, as far as history tells. The present
// pause would not do, as a person may resume before the keeper next looks.
func (a Archive) lastLoss(ctx context.Context) (at time.Time, err error) {
	pause := stream.PauseAll()
	if last, err := a.Stream.Last(ctx, pause); last == nil {
		return at, err
	}
	err = a.Stream.History(ctx, stream.Query{Cluster: pause.Cluster, Kind: pause.Kind, Name: pause.Name}, func(record *events.Record) error {
		if value := workers.Decode[events.Pause](record).Value; value != nil && value.Lost != "" {
			at = record.Stored
		}
		return nil
	})
	return at, err
}

// read hands over a backlog's records of some clusters, and of one kind or all.
func (a Archive) read(ctx context.Context, b backlog, clusters []string, kind events.Kind, handle func(*events.Record) error) error {
	var after uint64
	if b.cursor.leadsTo(b.end) {
		after = b.cursor.Sequence
	}
	if after == b.end.Sequence {
		return nil
	}
	for _, cluster := range orAll(clusters) {
		err := a.Stream.History(ctx, stream.Query{Cluster: cluster, Kind: kind, After: after}, func(record *events.Record) error {
			if record.Sequence > b.end.Sequence {
				return nil
			}
			return handle(record)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// replacing returns a message that takes the place of all others on its subject.
func replacing(subject string, body []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Data: body, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
}

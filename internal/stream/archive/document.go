package archive

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/internal/stream"
)

// A document may be larger than a NATS message, so it is stored in pieces on one
// subject. Each piece begins with a byte of these flags.
const (
	firstPiece = 1 << iota
	lastPiece
)

// maxPieceBytes is half of what NATS takes by default. That is a book of some 20,000 nodes.
const maxPieceBytes = 512 << 10

// document is put together from the messages of its subject.
type document struct {
	// body is the last version that was stored whole.
	body []byte
	// sequence is that of the last message, even of a version that was left unfinished.
	sequence uint64
	pieces   []byte
}

func (d *document) add(msg stream.Message) {
	d.sequence = msg.Sequence
	if len(msg.Body) == 0 {
		return
	}
	flags := msg.Body[0]
	if flags&firstPiece != 0 {
		d.pieces = nil
	}
	d.pieces = append(d.pieces, msg.Body[1:]...)
	if flags&lastPiece != 0 {
		d.body, d.pieces = d.pieces, nil
	}
}

// store replaces the document on a subject whose last message has the sequence last,
// and returns the new such sequence. The old version stays until the new one is whole.
func (a Archive) store(ctx context.Context, subject string, body []byte, last uint64) (_ uint64, err error) {
	size := min(maxPieceBytes, int(a.Stream.Conn().MaxPayload()/2))
	if len(body) <= size || size == 0 { // the limit is unknown before the first connection
		return a.Stream.CompareAndAppend(ctx, replacing(subject, append([]byte{firstPiece | lastPiece}, body...)), last)
	}
	pieces := slices.Collect(slices.Chunk(body, size))
	flags := make([]byte, len(pieces))
	flags[0], flags[len(pieces)-1] = firstPiece, lastPiece
	var first uint64
	for i, piece := range pieces {
		last, err = a.Stream.CompareAndAppend(ctx, &nats.Msg{Subject: subject, Data: append([]byte{flags[i]}, piece...)}, last)
		if err != nil {
			return 0, err
		}
		if i == 0 {
			first = last
		}
	}
	return last, a.Stream.PurgeArchivedBefore(ctx, subject, first)
}

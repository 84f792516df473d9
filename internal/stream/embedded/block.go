package embedded

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"time"

	"github.com/minio/highwayhash"
)

// The server keeps a stream in block files, each a run of records:
//
//	length(4) sequence(8) time(8) subjectLength(2) subject [headerLength(4) header] body checksum(8)
//
// The layout is not a promise of the server's, so the tests here read files that the
// linked server has written. See writeMsgRecordLocked in
// https://github.com/nats-io/nats-server/blob/main/server/filestore.go
const (
	prefixBytes   = 22
	checksumBytes = 8
	// hasHeader is a bit of the length.
	hasHeader = 1 << 31
	// notMessage are the bits of the sequence that mark the record of a removal.
	notMessage = 3 << 62
	// maxRecordBytes is more than the server accepts in one message.
	maxRecordBytes = 2 << 20
)

// record is one record of a block.
type record struct {
	length   int
	sequence uint64
	stored   time.Time
	subject  []byte
	// content is the header and the body.
	content []byte
}

// parseRecord reads the record that data begins with, if its lengths make sense.
func parseRecord(data []byte) (r record, ok bool) {
	if len(data) < prefixBytes {
		return record{}, false
	}
	length := binary.LittleEndian.Uint32(data)
	r.length = int(length &^ hasHeader)
	subjectEnd := prefixBytes + int(binary.LittleEndian.Uint16(data[20:]))
	contentStart := subjectEnd
	if length&hasHeader != 0 {
		contentStart += 4
	}
	if r.length > min(len(data), maxRecordBytes) || r.length < contentStart+checksumBytes {
		return record{}, false
	}
	r.sequence = binary.LittleEndian.Uint64(data[4:])
	r.stored = time.Unix(0, int64(binary.LittleEndian.Uint64(data[12:])))
	r.subject, r.content = data[prefixBytes:subjectEnd], data[contentStart:r.length-checksumBytes]
	return r, true
}

func (r record) isMessage() bool { return r.sequence != 0 && r.sequence&notMessage == 0 }

// block is the contents of one block file.
type block struct {
	data []byte
	hash hash.Hash64
	sum  [checksumBytes]byte
}

func newBlock(stream string, index int, data []byte) *block {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", stream, index))
	digest, _ := highwayhash.New64(key[:]) // it fails only for a key of another size
	return &block{data: data, hash: digest}
}

// intactAt returns the record at an offset, if it is as the server wrote it.
func (b *block) intactAt(offset int) (record, bool) {
	data := b.data[offset:]
	r, ok := parseRecord(data)
	if !ok {
		return record{}, false
	}
	b.hash.Reset()
	b.hash.Write(data[4:20])
	b.hash.Write(r.subject)
	b.hash.Write(r.content)
	if !bytes.Equal(b.hash.Sum(b.sum[:0]), data[r.length-checksumBytes:r.length]) {
		return record{}, false
	}
	// The checksum leaves out the header's length, which must fit all the same.
	if data[3]&(hasHeader>>24) != 0 {
		headerLength := binary.LittleEndian.Uint32(data[prefixBytes+len(r.subject):])
		header := r.content[:min(uint64(headerLength), uint64(len(r.content)))]
		return r, len(header) == int(headerLength) && bytes.HasSuffix(header, []byte("\r\n\r\n"))
	}
	return r, true
}

// A hole is a stretch of a block in which no record is intact.
type hole struct {
	start, end int
	// before and after are the nearest intact messages. Either may be zero.
	before, after record
}

// holes returns the block's damaged stretches. After each, it tries every offset
// until a checksum fits again.
func (b *block) holes() []hole {
	var holes []hole
	var last record
	for offset := 0; offset < len(b.data); {
		r, intact := b.intactAt(offset)
		if !intact {
			if len(holes) == 0 || holes[len(holes)-1].end != offset {
				holes = append(holes, hole{start: offset, before: last})
			}
			offset++
			holes[len(holes)-1].end = offset
			continue
		}
		offset += r.length
		if r.isMessage() {
			last = r
			for i := len(holes) - 1; i >= 0 && holes[i].after.length == 0; i-- {
				holes[i].after = r
			}
		}
	}
	return holes
}

// without returns the block's contents less some holes.
func (b *block) without(holes []hole) []byte {
	var kept []byte
	offset := 0
	for _, h := range holes {
		kept = append(kept, b.data[offset:h.start]...)
		offset = h.end
	}
	return append(kept, b.data[offset:]...)
}

// isTorn reports whether a hole is the beginning of a record at the block's end. A
// crash or a full disk leaves such a one, and its write was never acknowledged.
func (b *block) isTorn(h hole) bool {
	rest := b.data[h.start:]
	if h.end != len(b.data) {
		return false
	}
	if len(rest) < prefixBytes {
		return true
	}
	length := int(binary.LittleEndian.Uint32(rest) &^ hasHeader)
	return len(rest) < length && length <= maxRecordBytes && !b.isWholeButForLength(rest)
}

// isWholeButForLength reports whether data would be one intact record if it gave its own length.
func (b *block) isWholeButForLength(data []byte) bool {
	mended := block{data: bytes.Clone(data), hash: b.hash}
	binary.LittleEndian.PutUint32(mended.data, binary.LittleEndian.Uint32(data)&hasHeader|uint32(len(data)))
	_, intact := mended.intactAt(0)
	return intact
}

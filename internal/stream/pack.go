package stream

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
)

const (
	// packBlock is how much is compressed at a time. Buffers the size of a whole part
	// would be most of the janitor's garbage.
	packBlock = 32 << 10
	// maxUnpacked is far above the size of anything that pack is given.
	maxUnpacked = 64 << 20
)

// pack returns the body of a message of [Checkpoints]: the number of values, and then each.
func pack[T any](values ...T) ([]byte, error) {
	var packed bytes.Buffer
	compressor := s2.NewWriter(&packed, s2.WriterBlockSize(packBlock), s2.WriterConcurrency(1))
	encoder := gob.NewEncoder(compressor)
	err := encoder.Encode(len(values))
	for i := 0; err == nil && i < len(values); i++ {
		err = encoder.Encode(&values[i])
	}
	err = errors.Join(err, compressor.Close())
	return packed.Bytes(), err
}

// unpack returns the values that pack was given.
func unpack[T any](packed []byte) ([]T, error) {
	decompressor := s2.NewReader(bytes.NewReader(packed), s2.ReaderMaxBlockSize(packBlock))
	decoder := gob.NewDecoder(io.LimitReader(decompressor, maxUnpacked))
	var count int
	if decoder.Decode(&count) != nil || count < 0 || count > len(packed) {
		return nil, errBadCheckpoint
	}
	values := make([]T, count)
	for i := range values {
		if decoder.Decode(&values[i]) != nil {
			return nil, errBadCheckpoint
		}
	}
	return values, nil
}

package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Left to itself, the server cuts a block off at its first damaged record, or
// stalls its readers there. So the blocks are checked before it starts, and a
// damaged one is written again without the records that cannot be read.

const (
	streamsDir = "jetstream/$G/streams"
	indexFile  = "index.db"
	// damagedDir keeps each damaged block as it was found.
	damagedDir = "damaged"
)

// blockFile names one block of a stream.
type blockFile struct {
	// path is relative to the data folder.
	path   string
	stream string
	index  int
	// last says that it is the block which the stream is writing to.
	last bool
}

// blockAt returns the block that a path within the data folder names, if any.
func blockAt(path string) (blockFile, bool) {
	number, isBlock := strings.CutSuffix(filepath.Base(path), ".blk")
	index, err := strconv.Atoi(number)
	return blockFile{path: path, stream: filepath.Base(filepath.Dir(filepath.Dir(path))), index: index}, isBlock && err == nil
}

func (f blockFile) indexPath() string { return filepath.Join(filepath.Dir(f.path), indexFile) }

// read returns nil for a block that is gone, or that someone has had the server compress.
func (f blockFile) read(dir string, buffer *bytes.Buffer) (*block, error) {
	file, err := os.Open(filepath.Join(dir, f.path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(file); err != nil || bytes.HasPrefix(buffer.Bytes(), []byte("cmp\x01")) {
		return nil, err
	}
	return newBlock(f.stream, f.index, buffer.Bytes()), nil
}

// lost returns those of the block's holes that held something. Only the last block
// can end in a write that was cut short.
func (f blockFile) lost(b *block, holes []hole) []hole {
	return slices.DeleteFunc(slices.Clone(holes), func(h hole) bool { return f.last && b.isTorn(h) })
}

// repair mends the blocks of a server that does not run. If all is as the last clean
// stop left it, nothing is read, so that a start does not grow with history. Otherwise
// everything is: without its index, the server cuts off every block that has rotted.
func (s *Server) repair() error {
	left, present := takeManifest(s.opts.Dir), listFiles(s.opts.Dir)
	if maps.Equal(left, present) {
		return nil
	}
	for _, file := range left.blocks() {
		// With another index, something else has run on the folder since.
		if index, ok := left[file.indexPath()]; !ok || index != present[file.indexPath()] {
			continue
		}
		if missing := left[file.path].Size - present[file.path].Size; missing > 0 {
			what := fmt.Sprintf("%d bytes of events are missing from block %d", missing, file.index)
			if err := s.losses.add(file.stream, what); err != nil {
				return err
			}
			defer os.Remove(filepath.Join(s.opts.Dir, file.indexPath()))
		}
	}
	var buffer bytes.Buffer
	for _, file := range present.blocks() {
		if err := s.repairBlock(file, &buffer); err != nil {
			return fmt.Errorf("checking %s: %w", file.path, err)
		}
	}
	return nil
}

// repairBlock notes a loss before it mends the file, so that no crash can hide it.
func (s *Server) repairBlock(file blockFile, buffer *bytes.Buffer) error {
	b, err := file.read(s.opts.Dir, buffer)
	if b == nil {
		return err
	}
	holes := b.holes()
	if len(holes) == 0 {
		return nil
	}
	lost := file.lost(b, holes)
	if len(lost) > 0 {
		if err := s.losses.add(file.stream, b.describe(lost)); err != nil {
			return err
		}
	}
	// Without its index, the server counts the records anew.
	if err := os.Remove(filepath.Join(s.opts.Dir, file.indexPath())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	path := filepath.Join(s.opts.Dir, file.path)
	if len(lost) == 0 {
		return os.Truncate(path, int64(holes[0].start)) // which needs no room
	}
	if err := s.keepOriginal(file, b); err != nil {
		return fmt.Errorf("keeping the damaged original: %w", err)
	}
	return replaceFile(path, b.without(holes))
}

// keepOriginal links a damaged block into [damagedDir], or copies it where the file system has no links.
func (s *Server) keepOriginal(file blockFile, b *block) error {
	name := fmt.Sprintf("%s-%d-%s.blk", file.stream, file.index, time.Now().UTC().Format("20060102T150405Z"))
	kept := filepath.Join(s.opts.Dir, damagedDir, name)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	if os.Link(filepath.Join(s.opts.Dir, file.path), kept) == nil {
		return nil
	}
	return replaceFile(kept, b.data)
}

// scrub reports whether a block of the running server is damaged.
func (s *Server) scrub() bool {
	var buffer bytes.Buffer
	for _, file := range listFiles(s.opts.Dir).blocks() {
		b, _ := file.read(s.opts.Dir, &buffer) // the server reports what cannot be read at all
		if b != nil && len(file.lost(b, b.holes())) > 0 {
			return true
		}
	}
	return false
}

// replaceFile writes a file so that nobody reads half of it.
func replaceFile(path string, content []byte) error {
	next := filepath.Join(filepath.Dir(path), "new-"+filepath.Base(path))
	if err := writeSynced(next, content); err != nil {
		_ = os.Remove(next)
		return err
	}
	return os.Rename(next, path)
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/retry"
)

const (
	// scrubEvery is how often all blocks are read, to find damage before the server does.
	scrubEvery = time.Hour
	// roomBytes must fit on the disk before a server that could not write is restarted.
	roomBytes = 256 << 10
	trialFile = "trial"
)

// Keep restarts the server whenever its files need that, until ctx ends: after a
// failed write, as soon as the disk takes one again, and to mend a damaged block.
// Clients see a short outage. Keep must have returned before Close is called.
func (s *Server) Keep(ctx context.Context) {
	log := zerolog.Ctx(ctx)
	scrubs := time.NewTicker(scrubEvery)
	defer scrubs.Stop()
	// A restart may not help, so the next ones come more slowly.
	delays := retry.Forever(500*time.Millisecond, 10*time.Second)
	var restarted time.Time
	for {
		if s.Fault() == nil && !s.log.Load().troubles().any() {
			select {
			case <-ctx.Done():
				return
			case <-s.troubled:
				continue
			case <-scrubs.C:
				if !s.scrub() {
					continue
				}
			}
		}
		for s.tryDisk() != nil {
			if !retry.Sleep(ctx, time.Second) {
				return
			}
		}
		log.Warn().AnErr("fault", s.Fault()).Msg("restarting the embedded NATS server, to check its files")
		s.stop()
		err := s.start(ctx)
		if err != nil {
			log.Error().Err(err).Msg("could not restart the embedded NATS server; trying again")
		}
		s.setFault(err)
		if time.Since(restarted) > time.Minute {
			delays.Reset()
		}
		restarted = time.Now()
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return
		}
	}
}

// tryDisk returns why the disk has no room for the server to go on.
func (s *Server) tryDisk() error {
	path := filepath.Join(s.opts.Dir, trialFile)
	defer os.Remove(path)
	// Random, since a file system that compresses finds room for any number of zeros.
	content := make([]byte, roomBytes)
	_, _ = rand.Read(content) // it never fails
	return writeSynced(path, content)
}

// Fault returns why the server cannot store anything, or nil.
func (s *Server) Fault() error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	if cause := s.log.Load().troubles().writeError; cause != "" {
		return fmt.Errorf("the data folder %s cannot be written: %s", s.opts.Dir, cause)
	}
	return nil
}

func (s *Server) setFault(err error) {
	if err == nil {
		s.fault.Store(nil)
		return
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("the data folder %s cannot be written: %w", s.opts.Dir, pathErr.Err)
	}
	s.fault.Store(&err)
}

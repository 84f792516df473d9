package stream

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrStorage is wrapped by the errors which say that NATS cannot store anything.
var ErrStorage = errors.New("nothing can be stored")

// Store is an embedded server, which knows more of its files than a client can find out.
type Store interface {
	// Fault returns why it cannot write, or nil.
	Fault() error
	// ReportLosses calls report with what each stream has lost, until that has returned nil once.
	ReportLosses(report func(byStream map[string][]string) error) error
}

// failingAfter is how long NATS may take no write before that is a fault. It
// outlasts an election.
const failingAfter = 20 * time.Second

// diskErrors are the operating system's words for a disk that takes no write.
var diskErrors = []string{
	"no space left on device", "disk quota exceeded", "file too large", "input/output error", "read-only file system",
}

// faults is what a connection has seen of the server's storage.
type faults struct {
	mu sync.Mutex
	// disk is the server's own word, as of the last check.
	disk error
	// heartbeats and checks follow the writes to the lease bucket, and [Stream.CheckStorage].
	heartbeats, checks streak
}

// A streak is a run of failures with no success and no long silence between them.
type streak struct{ first, last time.Time }

func (s *streak) note(failed bool, now time.Time) {
	switch {
	case !failed:
		*s = streak{}
	case now.Sub(s.last) > failingAfter:
		*s = streak{first: now, last: now}
	default:
		s.last = now
	}
}

func (s streak) lasting(now time.Time) bool {
	return s.last.Sub(s.first) >= failingAfter && now.Sub(s.last) <= failingAfter
}

// Fault returns an [ErrStorage] while NATS is known to store nothing, and otherwise
// nil. It asks nobody. A lost connection is no such fault.
func (s *Stream) Fault() error {
	if s.opts.Store != nil {
		if err := s.opts.Store.Fault(); err != nil {
			return fmt.Errorf("%w: %w", ErrStorage, err)
		}
	}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	switch now := time.Now(); {
	case s.faults.disk != nil:
		return s.faults.disk
	case s.faults.heartbeats.lasting(now), s.faults.checks.lasting(now):
		return fmt.Errorf("%w: NATS is connected, but JetStream has not worked for %s or more; it may be out of disk space, or of servers", ErrStorage, failingAfter)
	}
	return nil
}

// isOutage reports whether err says that JetStream is at fault, and not the
// request or the connection.
func (s *Stream) isOutage(err error) bool {
	answered := IsConflict(err) || errors.Is(err, ErrRefused) || errors.Is(err, ErrNoStream) || errors.Is(err, ErrRestoring)
	return err != nil && !answered && !errors.Is(err, context.Canceled) && s.conn.IsConnected()
}

// noteWrite takes in the outcome of a write. Only the lease bucket is written
// often enough for a streak to mean anything.
func (s *Stream) noteWrite(subject string, err error) {
	if !strings.HasPrefix(subject, LeasePrefix) {
		return
	}
	failed := s.isOutage(err)
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.heartbeats.note(failed, time.Now())
}

// CheckStorage asks the server whether it can still write, and writes nothing. The
// error is an [ErrStorage] if it cannot, and an [ErrRefused] if this user may not ask.
func (s *Stream) CheckStorage(ctx context.Context) error {
	var err error
	for i := 0; i < len(streamNames) && err == nil; i++ {
		if err = s.checkStream(ctx, streamNames[i]); errors.Is(err, ErrNoStream) {
			err = nil
		}
	}
	failed := s.isOutage(err)
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	s.faults.checks.note(failed, time.Now())
	s.faults.disk = nil
	if errors.Is(err, ErrStorage) {
		s.faults.disk = err
	}
	return err
}

// checkStream asks to remove a sequence that no message has. After a failed write,
// a server answers no publish at all, but gives the cause in its refusal of this.
func (s *Stream) checkStream(ctx context.Context, name string) error {
	handle, err := s.handle(ctx, name)
	switch {
	case err != nil:
		return err
	case isLeaderless(handle.CachedInfo()):
		return fmt.Errorf("stream %s has no leader", name)
	case handle.CachedInfo().Config.Replicas > 1:
		return nil // a leader that cannot write steps down
	}
	err = s.Call(ctx, api("STREAM.MSG.DELETE", name), func(ctx context.Context) error { return handle.DeleteMsg(ctx, math.MaxInt64) })
	if !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		return err
	}
	if cause := diskErrorIn(err); cause != "" {
		return fmt.Errorf("%w: the NATS server could not write stream %s: %s", ErrStorage, name, cause)
	}
	return nil
}

// diskErrorIn returns the one of [diskErrors] that a server's error quotes, or "".
func diskErrorIn(err error) string {
	for _, cause := range diskErrors {
		if err != nil && strings.Contains(err.Error(), cause) {
			return cause
		}
	}
	return ""
}

func isLeaderless(info *jetstream.StreamInfo) bool {
	return info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "")
}

// explain puts the cause in place of the error of a write that got no answer, if
// the server tells it.
func (s *Stream) explain(ctx context.Context, err error) error {
	if !errors.Is(err, errNoAnswer) {
		return err
	}
	if fault := s.Fault(); fault != nil {
		return fault
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if cause := s.checkStream(ctx, Events); errors.Is(cause, ErrStorage) {
		return cause
	}
	return err
}

package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrRefused is wrapped by the error of a call that the NATS user's permissions
// forbid.
var ErrRefused = errors.New("this NATS user lacks a permission")

// ErrNoStream says that nothing has set up the stream yet.
var ErrNoStream = errors.New("this NATS account has no rollcall stream: start rollcall run, or publish something")

var errNoAnswer = fmt.Errorf("NATS did not answer within %s", callTimeout)

// Call is [Stream.Await] for a request that the server should answer at once.
func (s *Stream) Call(ctx context.Context, subject string, do func(context.Context) error) error {
	soon, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch err := s.await(soon, cancel, subject, do); {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return errNoAnswer
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return ErrNoStream
	case errors.Is(err, nats.ErrNoResponders) && strings.HasPrefix(subject, jetstream.DefaultAPIPrefix):
		return fmt.Errorf("JetStream is not enabled on this NATS server, or not ready: %w", err)
	default:
		return err
	}
}

// Await runs one request. subject is the subject that do publishes to, or its
// beginning. A server does not answer a forbidden request, but complains on the
// side; Await makes that the request's error, in place of a timeout.
func (s *Stream) Await(ctx context.Context, subject string, do func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return s.await(ctx, cancel, subject, do)
}

func (s *Stream) await(ctx context.Context, cancel context.CancelFunc, subject string, do func(context.Context) error) error {
	call := &pendingCall{subject: subject, cancel: cancel}
	if err := s.refusals.add(call); err != nil {
		return err
	}
	err := do(ctx)
	if refusal := s.refusals.remove(call); err != nil && refusal != nil {
		return refusal
	}
	if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errors.New("not connected to NATS")
	}
	return err
}

type pendingCall struct {
	subject string
	cancel  context.CancelFunc
	refusal error
}

// refusals matches a connection's permission errors to the calls they concern.
type refusals struct {
	mu    sync.Mutex
	calls map[*pendingCall]struct{}
	// deaf is the refusal of our inbox. No reply can arrive after it.
	deaf error
}

func (r *refusals) add(call *pendingCall) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deaf != nil {
		return r.deaf
	}
	if r.calls == nil {
		r.calls = map[*pendingCall]struct{}{}
	}
	r.calls[call] = struct{}{}
	return nil
}

func (r *refusals) remove(call *pendingCall) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.calls, call)
	return call.refusal
}

func (r *refusals) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deaf = nil
}

// report ends the calls that err concerns, and says whether there were any.
func (r *refusals) report(err error) (matched bool) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var refusal error
	subject := refusedSubject(err)
	switch {
	case strings.Contains(err.Error(), "for Publish to"):
		refusal = fmt.Errorf("%w: it may not publish to %s", ErrRefused, subject)
	case strings.HasSuffix(subject, ".*") && !strings.HasPrefix(subject, "rollcall.ctl."):
		refusal = fmt.Errorf("%w: it may not subscribe to its inbox %s; check --nats-inbox-prefix", ErrRefused, subject)
		r.deaf = refusal
	default:
		return false
	}
	for call := range r.calls {
		if r.deaf != nil || strings.HasPrefix(subject, call.subject) {
			call.refusal, matched = refusal, true
			call.cancel()
		}
	}
	return matched
}

// refusedSubject returns the subject that a permission error quotes.
func refusedSubject(err error) string {
	text := err.Error()
	quoted, _ := strconv.QuotedPrefix(text[max(0, strings.IndexByte(text, '"')):])
	subject, _ := strconv.Unquote(quoted)
	return subject
}

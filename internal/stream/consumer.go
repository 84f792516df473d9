package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/retry"
)

// checkInterval is how often the server is asked whether a consumer has lost messages.
const checkInterval = 2 * time.Second

// maxUnanswered is how many checks in a row a spoke lets a busy NATS leave unanswered.
const maxUnanswered = 3

// consumer is one ephemeral consumer that ends at the first sign of a lost message.
// The client library's ordered consumer would instead resume at its old
// sequence, and so skip silently through a stream that was re-created.
type consumer struct {
	s      *Stream
	handle jetstream.Consumer
	// stream is the stream as it was just before the consumer was made.
	stream *jetstream.StreamInfo
	// slow is [Query.Slow].
	slow bool
	// wanted, if set, is the most messages that the handler has a use for.
	wanted uint64
	progress
	tally tally
	// nudge has the pull made anew.
	nudge chan struct{}
	// handling is set while the handler runs: a slow reader is no lost message.
	handling atomic.Bool
	// pending is how many messages were yet to come, by the last one's metadata.
	pending atomic.Uint64
}

// open makes a consumer with one filter, which is all that a user confined to
// one cluster can use. from is the first sequence; 0 means each subject's last.
func (s *Stream) open(ctx context.Context, name, filter string, from uint64) (*consumer, error) {
	// A NATS cluster puts a consumer on any of the stream's servers, even one that
	// has just died, and then never answers. Another try may be luckier.
	for tries := 1; ; tries++ {
		info, err := s.Info(ctx, name)
		if err != nil {
			return nil, err
		}
		patience := callTimeout
		if info.Cluster != nil && slices.ContainsFunc(info.Cluster.Replicas, seemsDown) {
			patience = min(time.Second+s.stagger()/2, callTimeout)
		}
		soon, cancel := context.WithTimeout(ctx, patience)
		c, err := s.newConsumer(soon, info, filter, from)
		late := soon.Err() != nil && ctx.Err() == nil
		cancel()
		switch {
		case err == nil || !late:
			return c, err
		case info.Config.Replicas == 1 || tries == 10:
			return nil, fmt.Errorf("reading %s: NATS did not make a consumer within %s", filter, patience)
		}
	}
}

func seemsDown(peer *jetstream.PeerInfo) bool { return peer.Offline || peer.Active > 2*time.Second }

func (s *Stream) newConsumer(ctx context.Context, info *jetstream.StreamInfo, filter string, from uint64) (*consumer, error) {
	name := info.Config.Name
	config := jetstream.ConsumerConfig{
		Name:              "view-" + rand.Text(),
		FilterSubject:     filter,
		DeliverPolicy:     jetstream.DeliverLastPerSubjectPolicy,
		AckPolicy:         jetstream.AckNonePolicy,
		Replicas:          1,
		MemoryStorage:     true,
		InactiveThreshold: 30 * time.Second,
	}
	if from > 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	}
	// To count what is pending, the server looks into each later block of the stream,
	// unless the filter is spelled so that it plainly matches everything.
	if from > 1 && filter == Filter("", "", "") {
		config.FilterSubject = ">"
	}
	c := &consumer{s: s, stream: info, nudge: make(chan struct{}, 1)}
	c.ended = make(chan struct{})
	err := s.Call(ctx, api("CONSUMER.CREATE", name)+"."+config.Name, func(ctx context.Context) (err error) {
		c.handle, err = s.js.CreateConsumer(ctx, name, config)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", filter, err)
	}
	return c, nil
}

// run hands over messages in order until ctx ends, handle fails, or one may
// have been lost. handle is not called after run returns.
func (c *consumer) run(ctx context.Context, handle func(Message) error) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	var handler sync.Mutex
	defer func() {
		fail(err)
		handler.Lock()
		defer handler.Unlock()
		c.end(err)
		c.discard(ctx)
	}()

	var delivered uint64
	receive := func(msg jetstream.Msg) {
		handler.Lock()
		defer handler.Unlock()
		meta, err := msg.Metadata()
		delivered++
		if err == nil && meta.Sequence.Consumer != delivered {
			err = fmt.Errorf("expected delivery %d and got %d", delivered, meta.Sequence.Consumer)
		}
		if err == nil && ctx.Err() == nil {
			c.handling.Store(true)
			err = handle(Message{Subject: msg.Subject(), Sequence: meta.Sequence.Stream, Stored: meta.Timestamp, Body: msg.Data()})
			c.handling.Store(false)
		}
		if err != nil || ctx.Err() != nil {
			fail(err)
			return
		}
		c.count(meta.Sequence.Stream)
		c.pending.Store(meta.NumPending)
		c.advance(position{delivered: delivered, sequence: meta.Sequence.Stream})
	}
	var pulling sync.WaitGroup
	pulling.Go(func() { fail(c.pull(ctx, receive)) })
	fail(c.watch(ctx))
	pulling.Wait()
	return context.Cause(ctx)
}

// pull passes messages to receive until ctx ends or the client reports a fault.
//
// In a cluster, the first pull can reach our server before word of the new
// consumer does, and so find no responder. It is then made again; if the
// consumer is really gone, watch will say so.
func (c *consumer) pull(ctx context.Context, receive jetstream.MessageHandler) error {
	delays := retry.Forever(2*time.Millisecond, 250*time.Millisecond)
	for {
		attempt, fail := context.WithCancelCause(ctx)
		subscription, err := c.handle.Consume(receive,
			c.window(),
			c.expiry(),
			jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
				if !c.handling.Load() { // heartbeats queue up behind a slow handler
					fail(err)
				}
			}),
		)
		if err != nil {
			fail(err)
			return err
		}
		select {
		case <-attempt.Done():
			subscription.Stop()
		case <-c.nudge:
			subscription.Stop()
			fail(nil)
			continue
		}
		err = context.Cause(attempt)
		if !errors.Is(err, nats.ErrNoResponders) || c.position().delivered > 0 {
			return err
		}
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return err
		}
	}
}

// window says how much is fetched ahead of the handler. Two pulls can be under way
// at once, so a stalled reader holds twice as many bytes at worst.
func (c *consumer) window() jetstream.PullConsumeOpt {
	if !c.slow {
		return jetstream.PullMaxMessages(min(cmp.Or(c.wanted/2, 2000), 2000))
	}
	largest := int(c.stream.Config.MaxMsgSize)
	if largest <= 0 { // an administrator made the stream, and set no limit
		largest = int(c.s.js.Conn().MaxPayload())
	}
	// A pull must have room for the largest message, with its subject and reply address.
	return jetstream.PullMaxMessagesWithBytesLimit(32, largest+16<<10)
}

// expiry says how long a pull waits for messages. Most of a spoke's consumers are idle,
// and NATS has thousands of them. A pull that is lost is left for watch to notice.
func (c *consumer) expiry() jetstream.PullExpiry {
	if c.s.spoke.Load() {
		return jetstream.PullExpiry(5 * time.Minute)
	}
	return jetstream.PullExpiry(jetstream.DefaultExpires)
}

// watch notices what no later message would show: that the consumer is gone,
// as it is with its stream, or that the last messages never arrived.
func (c *consumer) watch(ctx context.Context) error {
	var last position
	var lastPassed uint64
	behind := false
	for stalls, unanswered := 0, 0; stalls < 3; {
		delivered := c.position().delivered
		if !c.awaitCheck(ctx, behind) {
			return context.Cause(ctx)
		}
		if c.s.crowded() && c.position().delivered > delivered {
			unanswered = 0 // a message is as good as an answer
		}
		info, err := c.info(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, errNoAnswer) && unanswered < maxUnanswered && c.onlyBusy(ctx) {
			unanswered++
			continue
		}
		if err != nil {
			return err
		}
		unanswered = 0
		now := c.position()
		behind = now.delivered < info.Delivered.Consumer+info.NumPending
		stalled := behind && now == last && !c.handling.Load()
		// At a record that it cannot read, the server steps over it and waits for the next pull.
		if stalled && now.delivered == info.Delivered.Consumer {
			retry.Wake(c.nudge)
		}
		if stalled && info.Delivered.Stream == lastPassed {
			stalls++
		} else {
			stalls = 0
		}
		last, lastPassed = now, info.Delivered.Stream
	}
	return errors.New("the server has messages that do not arrive")
}

// onlyBusy reports whether a spoke may put an unanswered check down to load, and not to
// the death of the consumer's server. If every spoke answered load with a replay, NATS
// would have thousands of consumers to make, and be slower still.
func (c *consumer) onlyBusy(ctx context.Context) bool {
	if !c.s.spoke.Load() {
		return false
	}
	info, err := c.s.Info(ctx, c.stream.Config.Name)
	if err != nil {
		return errors.Is(err, errNoAnswer) // a replay would begin with the same question
	}
	return info.Cluster == nil || !slices.ContainsFunc(info.Cluster.Replicas, seemsDown)
}

func (c *consumer) info(ctx context.Context) (info *jetstream.ConsumerInfo, err error) {
	name := c.handle.CachedInfo().Name
	// A fresh handle each time: Consumer.Info writes to one that Consume reads.
	err = c.s.Call(ctx, api("CONSUMER.INFO", c.stream.Config.Name)+"."+name, func(ctx context.Context) error {
		consumer, err := c.s.js.Consumer(ctx, c.stream.Config.Name, name)
		if err == nil {
			info = consumer.CachedInfo()
		}
		return err
	})
	return info, err
}

// discard removes the consumer if that is quick. It expires anyway.
func (c *consumer) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 250*time.Millisecond)
	defer cancel()
	_ = c.s.js.DeleteConsumer(ctx, c.stream.Config.Name, c.handle.CachedInfo().Name)
}

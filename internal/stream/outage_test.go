package stream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestMirrorFollowsAServerThroughARestartAndTheLossOfItsDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func() (*embedded.Server, *stream.Stream) {
		server, err := embedded.Start(t.Context(), embedded.Options{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		return server, streamtest.Connect(t, stream.Options{URL: server.URL()})
	}
	server, writer := start()
	streamtest.Publish(t, writer, node("a", "A"), node("b", "A"))
	s := streamtest.Connect(t, stream.Options{URL: "nats://127.0.0.1", Locate: func() (string, error) { return embedded.ReadURL(dir) }})
	if limit := s.Conn().Opts.MaxReconnect; limit >= 0 {
		t.Errorf("the client gives up after %d reconnects", limit)
	}
	m := streamtest.Mirror(t, s)

	writer.Close()
	server.Close()
	eventually.True(t, "the outage shows", func() bool { return !m.Live() })
	if got := pool(m, "a"); got != "A" {
		t.Errorf("during the outage the node is %q", got)
	}
	server, writer = start()
	streamtest.Publish(t, writer, node("b", "B"))
	eventually.True(t, "the view follows again", func() bool { return pool(m, "a")+pool(m, "b") == "AB" })

	writer.Close()
	server.Close()
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	_, writer = start()
	streamtest.Publish(t, writer, node("c", "C")) // at a sequence that the view has passed
	eventually.True(t, "the view is the new stream's", func() bool { return pool(m, "a") == "absent" && pool(m, "c") == "C" })
}

// Only a replicated stream gives the first answer, so a responder plays its part.
func TestWriteInFlightIsNoConflict(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	answers := []string{
		`{"error":{"code":400,"err_code":10164,"description":"wrong last sequence"}}`,
		`{"stream":"R3","seq":8}`,
		`{"error":{"code":400,"err_code":10071,"description":"wrong last sequence: 8"}}`,
	}
	var asked atomic.Int32
	if _, err := s.Conn().Subscribe("r3", func(msg *nats.Msg) { _ = msg.Respond([]byte(answers[asked.Add(1)-1])) }); err != nil {
		t.Fatal(err)
	}
	if sequence, err := s.CompareAndAppend(t.Context(), &nats.Msg{Subject: "r3"}, 7); sequence != 8 || err != nil {
		t.Fatalf("error 10164 and then an ack gave %d, %v", sequence, err)
	}
	_, err := s.CompareAndAppend(t.Context(), &nats.Msg{Subject: "r3"}, 7)
	if conflict, ok := errors.AsType[*stream.ConflictError](err); !ok || conflict.Last != 8 {
		t.Errorf("error 10071 gave %v", err)
	}
}

func TestEmbeddedServerIsPrivateAndSyncsEachSecond(t *testing.T) {
	t.Parallel()
	opts := embedded.Options{Dir: t.TempDir()}
	server, err := embedded.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if interval := server.NATS().JetStreamConfig().SyncInterval; interval.Seconds() != 1 {
		t.Errorf("it syncs every %s", interval)
	}
	if file, err := os.Stat(embedded.URLPath(opts.Dir)); err != nil || file.Mode().Perm() != 0o600 {
		t.Errorf("the URL's file is %v, %v", file, err)
	}
	if _, err := stream.Connect(t.Context(), stream.Options{URL: server.NATS().Addr().String()}); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting without the token gave %v", err)
	}
	if _, err := embedded.Start(t.Context(), opts); !errors.Is(err, embedded.ErrLocked) {
		t.Errorf("a second server on the folder gave %v", err)
	}
	if url, err := embedded.ReadURL(opts.Dir); url != server.URL() {
		t.Errorf("after the refusal the URL is %q, %v", url, err)
	}
}

func TestConflictIsKnownByItsCode(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	refuse := func(subject string, code int, description string) error {
		answer := fmt.Sprintf(`{"error":{"code":400,"err_code":%d,"description":%q}}`, code, description)
		if _, err := s.Conn().Subscribe(subject, func(msg *nats.Msg) { _ = msg.Respond([]byte(answer)) }); err != nil {
			t.Fatal(err)
		}
		_, err := s.CompareAndAppend(t.Context(), &nats.Msg{Subject: subject}, 7)
		return err
	}
	err := refuse("reworded", 10071, "the subject is at sequence 8")
	if conflict, ok := errors.AsType[*stream.ConflictError](err); !ok || conflict.Last != 8 {
		t.Errorf("a reworded conflict gave %v", err)
	}
	for subject, description := range map[string]string{"none": "mismatch", "two": "expected 7, found 8"} {
		err = refuse(subject, 10071, description)
		if err == nil || stream.IsConflict(err) || !strings.Contains(err.Error(), "cannot read the subject's last sequence") {
			t.Errorf("%q gave %v", description, err)
		}
	}
	if err = refuse("other", 10003, "wrong last sequence: 8"); err == nil || stream.IsConflict(err) {
		t.Errorf("another code in the same words gave %v", err)
	}
}

// busyServer leaves some questions about consumers unanswered.
type busyServer struct {
	jetstream.JetStream
	// ignore is how many more go unanswered. It goes on below zero with those that are answered.
	ignore atomic.Int32
}

func (b *busyServer) Consumer(ctx context.Context, stream, name string) (jetstream.Consumer, error) {
	if b.ignore.Add(-1) >= 0 {
		return nil, context.DeadlineExceeded
	}
	return b.JetStream.Consumer(ctx, stream, name)
}

func TestASpokeReplaysOnlyIfItsChecksStayUnanswered(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		unanswered int32
		replays    bool
	}{"for a moment": {2, false}, "for long": {8, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, busy := streamtest.New(t), new(busyServer)
			s.WrapJetStream(func(js jetstream.JetStream) jetstream.JetStream { busy.JetStream = js; return busy })
			m := s.Mirror(stream.Scope{Clusters: []string{"edge"}})
			streamtest.Go(t, m.Run)
			<-m.Ready()
			busy.ignore.Store(tc.unanswered)
			eventually.True(t, "checks are answered again", func() bool { return busy.ignore.Load() <= -4 && m.Live() })
			if replayed := m.Rebuilds() > 0; replayed != tc.replays {
				t.Errorf("it replayed: %t, want %t", replayed, tc.replays)
			}
		})
	}
}

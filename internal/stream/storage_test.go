package stream_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// hosted starts an embedded server on dir as rollcall run does.
func hosted(t *testing.T, dir string) (_ *stream.Stream, stop func()) {
	t.Helper()
	host, err := embedded.Start(t.Context(), embedded.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	s := streamtest.Connect(t, stream.Options{InProcess: host, Store: host, Token: host.Token})
	// Only now, as in the product: a restart would break a first connection off.
	stopKeeping := streamtest.Go(t, func(ctx context.Context) error { host.Keep(ctx); return nil })
	return s, func() { s.Close(); stopKeeping(); host.Close() }
}

// outside is a plain NATS server, whose files nobody mends.
type outside struct {
	t      *testing.T
	dir    string
	port   int
	server *server.Server
}

func startOutside(t *testing.T, dir string) *outside {
	o := &outside{t: t, dir: dir, port: server.RANDOM_PORT}
	o.start()
	t.Cleanup(o.stop)
	return o
}

func (o *outside) start() {
	o.t.Helper()
	var err error
	o.server, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: o.port, JetStream: true, StoreDir: o.dir, JetStreamMaxStore: 1 << 40, NoSigs: true,
	})
	if err != nil {
		o.t.Fatal(err)
	}
	o.server.Start()
	if !o.server.ReadyForConnections(time.Minute) {
		o.t.Fatal("NATS did not start")
	}
	o.port = o.server.Addr().(*net.TCPAddr).Port
}

func (o *outside) stop() {
	o.server.Shutdown()
	o.server.WaitForShutdown()
}

func (o *outside) connect() *stream.Stream {
	return streamtest.Connect(o.t, stream.Options{URL: o.server.ClientURL()})
}

func guarded(t *testing.T, s *stream.Stream) *stream.Mirror {
	t.Helper()
	m := s.Mirror(stream.Scope{})
	streamtest.Go(t, m.Guard())
	streamtest.Go(t, m.Run)
	eventually.True(t, "the mirror is live", m.Live)
	return m
}

func publishNodes(t *testing.T, s *stream.Stream, from, to int, pool string) {
	t.Helper()
	for i := from; i < to; i++ {
		streamtest.Publish(t, s, node(fmt.Sprint("n", i), pool))
	}
}

func audit(t *testing.T, s *stream.Stream) (lost string) {
	t.Helper()
	eventually.NoError(t, func() (err error) {
		if err = s.Audit(t.Context()); err == nil {
			lost, err = s.Lost(t.Context())
		}
		return err
	})
	return lost
}

func awaitLoss(t *testing.T, s *stream.Stream, want string) {
	t.Helper()
	eventually.NoError(t, func() error {
		if lost, err := s.Lost(t.Context()); err != nil || !strings.Contains(lost, want) {
			return fmt.Errorf("the recorded loss is %q, want %q in it: %w", lost, want, err)
		}
		return nil
	})
}

func countNodes(m *stream.Mirror) int { return len(m.View().Cluster("prod").List(events.KindNode)) }

// overflow publishes more than the last page of a file has room for.
func overflow(t *testing.T, s *stream.Stream) {
	t.Helper()
	if _, err := s.Publish(t.Context(), node("big", strings.Repeat("x", 100<<10))); !errors.Is(err, stream.ErrStorage) || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("Publish on a full disk = %v", err)
	}
}

func TestTheEmbeddedServerGoesOnAfterAFullDisk(t *testing.T) {
	t.Parallel()
	d := disk.Small(t, 8<<20)
	s, _ := hosted(t, d.Dir)
	url, _ := embedded.ReadURL(d.Dir)
	m := guarded(t, s)
	publishNodes(t, s, 0, 20, "A")

	d.Fill()
	overflow(t, s)
	if s.Fault() == nil || s.Unsound() == nil {
		t.Error("a full disk is no fault")
	}
	d.Free()
	eventually.NoError(t, func() error {
		_, err := m.Put(t.Context(), node("after", "A"))
		return errors.Join(err, s.Unsound())
	})
	if lost := audit(t, s); lost != "" || countNodes(m) != 21 {
		t.Errorf("%d nodes are left of 21, and %q is lost", countNodes(m), lost)
	}
	if after, _ := embedded.ReadURL(d.Dir); after != url {
		t.Error("the server's URL has changed")
	}
}

func TestTheEmbeddedServerStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	d := disk.Small(t, 8<<20)
	s, stop := hosted(t, d.Dir)
	publishNodes(t, s, 0, 20, "A")
	stop()
	if err := os.Remove(d.Dir + "/stopped.json"); err != nil { // or its page would be free
		t.Fatal(err)
	}
	d.Fill()
	s, _ = hosted(t, d.Dir)
	if m := guarded(t, s); !errors.Is(s.Fault(), stream.ErrStorage) || countNodes(m) != 20 {
		t.Errorf("the fault is %v, with %d nodes", s.Fault(), countNodes(m))
	}
	d.Free()
	eventually.NoError(t, s.Fault)
	if _, err := embedded.ReadURL(d.Dir); err != nil {
		t.Error(err)
	}
}

func TestAnUpgradeStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	d := disk.Small(t, 8<<20)
	s, _ := hosted(t, d.Dir)
	info, err := s.Info(t.Context(), stream.Events)
	if err != nil {
		t.Fatal(err)
	}
	info.Config.MaxMsgsPerSubject = stream.FormerDepth
	if _, err := s.JetStream().UpdateStream(t.Context(), info.Config); err != nil {
		t.Fatal(err)
	}
	d.Fill()
	if err := s.Ensure(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAnOutsideServersFullDiskIsAFaultUntilItsRestart(t *testing.T) {
	t.Parallel()
	d := disk.Small(t, 8<<20)
	o := startOutside(t, d.Dir)
	writer, idle := o.connect(), o.connect()
	publishNodes(t, writer, 0, 5, "A")
	if err := idle.CheckStorage(t.Context()); err != nil {
		t.Fatal(err)
	}
	d.Fill()
	overflow(t, writer)
	d.Free()
	if err := idle.CheckStorage(t.Context()); !errors.Is(err, stream.ErrStorage) || idle.Fault() == nil {
		t.Errorf("CheckStorage = %v, and the fault is %v", err, idle.Fault())
	}
	o.stop()
	o.start()
	eventually.NoError(t, func() error { return errors.Join(idle.CheckStorage(t.Context()), idle.Fault()) })
}

func TestDamageCostsOnlyTheDamagedRecords(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		damage       func(t *testing.T, dir string)
		lost         string
		fewest, most int
	}{
		"none": {func(*testing.T, string) {}, "", 300, 300},
		"a flipped bit": {
			func(t *testing.T, dir string) { disk.Flip(t, dir, stream.Events, `"n7"`) }, "could not be read (prod/node/n7)", 299, 299,
		},
		"a wrong length": {
			func(t *testing.T, dir string) { disk.Overwrite(t, disk.Blocks(t, dir, stream.Events)[0], 2, []byte{9}) }, "could not be read", 299, 299,
		},
		"a zeroed sector": {func(t *testing.T, dir string) { disk.Zero(t, dir, stream.Events) }, "up to ", 280, 295},
		"a short block": {
			func(t *testing.T, dir string) { _ = os.Truncate(disk.Blocks(t, dir, stream.Events)[0], 50_000) }, "are missing from block 1", 100, 200,
		},
		"damaged leases": {func(t *testing.T, dir string) { disk.Flip(t, dir, stream.Leases, "sequence") }, "", 300, 300},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s, stop := hosted(t, dir)
			publishNodes(t, s, 0, 300, "A")
			audit(t, s)
			stop()
			test.damage(t, dir)

			// A start that is cut short before it records the loss must not hide it.
			_, stop = hosted(t, dir)
			stop()
			s, stop = hosted(t, dir)
			m := guarded(t, s)
			lost := audit(t, s)
			if count := countNodes(m); count < test.fewest || count > test.most {
				t.Errorf("%d nodes are left", count)
			}
			if !strings.Contains(lost, test.lost) || (lost == "") != (test.lost == "") {
				t.Errorf("the loss is %q, want %q in it", lost, test.lost)
			}

			streamtest.Publish(t, s, events.Deleted("test", stream.PauseAll()))
			stop()
			s, _ = hosted(t, dir)
			if lost := audit(t, s); lost != "" {
				t.Errorf("after resuming, %q is reported again", lost)
			}
		})
	}
}

// stoppedWithBlocks returns the folder of a server that has stored 300 nodes in several blocks.
func stoppedWithBlocks(t *testing.T, then func(*stream.Stream)) (dir string, blocks []string) {
	t.Helper()
	dir = t.TempDir()
	host, err := embedded.Start(t.Context(), embedded.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	s := streamtest.Connect(t, stream.Options{InProcess: host, Store: host, Token: host.Token, MaxBytes: 120 << 10})
	defer s.Close()
	publishNodes(t, s, 0, 300, "A")
	then(s)
	if blocks = disk.Blocks(t, dir, stream.Events); len(blocks) < 3 {
		t.Fatalf("the blocks are %v", blocks)
	}
	return dir, blocks
}

func TestWhatIsMissingAfterACrashIsNoticed(t *testing.T) {
	t.Parallel()
	marked := func(t *testing.T, s *stream.Stream) { audit(t, s) }
	for name, test := range map[string]struct {
		before func(*testing.T, *stream.Stream)
		damage func(block string) error
		lost   string
	}{
		"a whole block": {marked, os.Remove, "events vanished"},
		"the end of an earlier block": {
			func(*testing.T, *stream.Stream) {}, func(block string) error { return os.Truncate(block, 10_001) }, "could not be read",
		},
		"what a sweep has just removed": {
			func(t *testing.T, s *stream.Stream) {
				audit(t, s)
				streamtest.Publish(t, s, events.Changed("test", events.Fleet, events.Self, events.Horizon{Time: time.Now()}))
				usage, _ := s.Usage(t.Context())
				if err := s.Remove(t.Context(), stream.Events, usage.Created, []uint64{5, 150}); err != nil {
					t.Fatal(err)
				}
			},
			func(string) error { return nil }, "",
		},
		"only the stream's settings": {marked, func(block string) error { return os.Remove(filepath.Dir(block) + "/../meta.sum") }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, blocks := stoppedWithBlocks(t, func(s *stream.Stream) { test.before(t, s) })
			err := errors.Join(os.Remove(dir+"/stopped.json"), os.Remove(filepath.Dir(blocks[1])+"/index.db"), test.damage(blocks[1]))
			if err != nil {
				t.Fatal(err)
			}
			s, _ := hosted(t, dir)
			if lost := audit(t, s); !strings.Contains(lost, test.lost) || (lost == "") != (test.lost == "") {
				t.Errorf("the loss is %q, want %q in it", lost, test.lost)
			}
		})
	}
}

func TestMendingOneBlockDoesNotCostAnotherThatHasRotted(t *testing.T) {
	t.Parallel()
	dir, blocks := stoppedWithBlocks(t, func(*stream.Stream) {})
	before, _ := os.Stat(blocks[0])
	disk.Flip(t, dir, stream.Events, `"n7"`)
	if err := os.Chtimes(blocks[0], time.Time{}, before.ModTime()); err != nil {
		t.Fatal(err)
	}
	disk.Flip(t, dir, stream.Events, `"n290"`)
	s, _ := hosted(t, dir)
	if count, lost := countNodes(guarded(t, s)), audit(t, s); count != 298 || !strings.Contains(lost, "node/n7") {
		t.Errorf("%d nodes are left, and the loss is %q", count, lost)
	}
	if kept, err := os.ReadDir(dir + "/damaged"); len(kept) != 2 {
		t.Errorf("the originals are %v, %v", kept, err)
	}
}

// Rot changes no file's time, so it is the running server that comes upon it.
func TestRotIsMendedWhileRunning(t *testing.T) {
	t.Parallel()
	for want, damage := range map[string]func(t *testing.T, dir string){
		"(prod/node/n7)":     func(t *testing.T, dir string) { disk.Flip(t, dir, stream.Events, `"n7"`) },
		"block 1 were dropp": func(t *testing.T, dir string) { disk.Zero(t, dir, stream.Events) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s, stop := hosted(t, dir)
			publishNodes(t, s, 0, 300, "A")
			stop()
			block := disk.Blocks(t, dir, stream.Events)[0]
			before, _ := os.Stat(block)
			damage(t, dir)
			if err := os.Chtimes(block, time.Time{}, before.ModTime()); err != nil {
				t.Fatal(err)
			}
			s, _ = hosted(t, dir)
			m := guarded(t, s)
			awaitLoss(t, s, want)
			eventually.NoError(t, func() error { _, err := m.Put(t.Context(), node("n7", "B")); return err })
		})
	}
}

func TestAnOutsideServersRollbackIsNoticed(t *testing.T) {
	t.Parallel()
	fill := func(t *testing.T, s *stream.Stream) {
		publishNodes(t, s, 0, 300, "A")
		streamtest.Publish(t, s,
			events.Changed("test", "prod", events.Self, events.Pause{Reason: "incident"}),
			events.Deleted("test", node("n1", "").Ref))
		audit(t, s)
	}
	damage := func(t *testing.T, o *outside) {
		o.stop()
		disk.Zero(t, o.dir, stream.Events)
		o.start()
	}
	t.Run("by a process that runs", func(t *testing.T) {
		t.Parallel()
		o := startOutside(t, t.TempDir())
		s := o.connect()
		fill(t, s)
		m := guarded(t, s)
		damage(t, o)
		awaitLoss(t, s, "the last event is gone for")
		eventually.True(t, "the lost pause is back", func() bool { return m.View().Cluster("prod").Get(events.KindPause, events.Self) != nil })
	})
	t.Run("by one that starts later", func(t *testing.T) {
		t.Parallel()
		o := startOutside(t, t.TempDir())
		s := o.connect()
		fill(t, s)
		s.Close()
		damage(t, o)
		s = o.connect()
		guarded(t, s)
		if lost, err := s.Lost(t.Context()); lost == "" {
			t.Errorf("the view was adopted with no loss recorded: %v", err)
		}
	})
}

func TestAnOutsideServersLossInTheMiddleIsNoticed(t *testing.T) {
	t.Parallel()
	o := startOutside(t, t.TempDir())
	s := streamtest.Connect(t, stream.Options{URL: o.server.ClientURL(), MaxBytes: 120 << 10}) // for small blocks
	publishNodes(t, s, 0, 250, "A")
	audit(t, s)
	s.Close()
	o.stop()
	if len(disk.Blocks(t, o.dir, stream.Events)) < 2 {
		t.Fatal("the damage would be in the last block")
	}
	disk.Zero(t, o.dir, stream.Events)
	o.start()
	s = o.connect()
	guarded(t, s)
	awaitLoss(t, s, "of a damaged block")
}

func TestARecordThatAnOutsideServerCannotReadCostsOnlyItself(t *testing.T) {
	t.Parallel()
	o := startOutside(t, t.TempDir())
	s := o.connect()
	publishNodes(t, s, 0, 30, "A")
	s.Close()
	o.stop()
	disk.Flip(t, o.dir, stream.Events, `"n7"`)
	o.start()

	s = o.connect()
	if unreadable, err := s.ReadAll(t.Context(), func(*events.Record) error { return nil }); unreadable != 1 || err != nil {
		t.Errorf("ReadAll = %d, %v", unreadable, err)
	}
	s = o.connect()
	m := guarded(t, s)
	if lost, err := s.Lost(t.Context()); countNodes(m) != 29 || lost != "NATS cannot read 1 event (prod/node/n7)" {
		t.Errorf("%d nodes are left, and the loss is %q, %v", countNodes(m), lost, err)
	}

	streamtest.Publish(t, s, events.Deleted("test", stream.PauseAll()))
	s = o.connect()
	m = guarded(t, s)
	if lost := audit(t, s); lost != "" {
		t.Errorf("after resuming, %q is reported again", lost)
	}
	put(t, m, node("n7", "B"), true)
}

func TestOrdinaryLifeIsNoLoss(t *testing.T) {
	t.Parallel()
	o := startOutside(t, t.TempDir())
	s := o.connect()
	m := guarded(t, s)
	remove := func(sequences ...uint64) {
		usage, _ := s.Usage(t.Context())
		if err := s.Remove(t.Context(), stream.Events, usage.Created, sequences); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"writes", func() { publishNodes(t, s, 0, 10, "A"); publishNodes(t, s, 0, 10, "B") }},
		{"a sweep", func() { remove(1, 2, 3) }},
		{"the removal of the last event", func() { remove(10, 20) }},
		{"a restart", func() { o.stop(); o.start() }},
		{"a wipe of the events alone", func() {
			_ = s.JetStream().DeleteStream(t.Context(), stream.Events)
			eventually.NoError(t, func() error { return s.Ensure(t.Context()) })
			publishNodes(t, s, 0, 3, "C")
		}},
	} {
		step.do()
		eventually.NoError(t, func() error { return m.CatchUp(t.Context()) })
		goal := m.Rebuild(step.name)
		eventually.True(t, "the view is rebuilt", func() bool { return m.Rebuilds() >= goal })
		if lost := audit(t, s); lost != "" || s.Unsound() != nil {
			t.Fatalf("after %s, the loss is %q and the stream unsound for %v", step.name, lost, s.Unsound())
		}
	}
}

package backup_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/backup"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// filled returns a stream with history, an invalid event and a lifted pause, and its backup.
func filled(t *testing.T) (*stream.Stream, []byte) {
	t.Helper()
	s := streamtest.New(t)
	for i := range 300 {
		streamtest.Publish(t, s, events.Changed("test", "prod", fmt.Sprint("n", i%7), events.Node{Pool: fmt.Sprint(i)}))
	}
	pause := events.Changed("test", events.Fleet, events.Self, events.Pause{})
	streamtest.Publish(t, s, pause, events.Deleted("test", pause.Ref))
	if err := s.Append(t.Context(), &nats.Msg{Subject: "rollcall.v1.prod.node.bad", Data: []byte("\xff{")}); err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if n, err := backup.Write(t.Context(), s, &file); n != 303 || err != nil {
		t.Fatalf("Write = %d, %v", n, err)
	}
	return s, file.Bytes()
}

func restore(t *testing.T, file []byte, to *stream.Stream) error {
	t.Helper()
	checked, err := backup.Check(bytes.NewReader(file))
	if err != nil {
		return err
	}
	return checked.Restore(t.Context(), to)
}

func TestRestoreKeepsHistoryAndStartsPaused(t *testing.T) {
	t.Parallel()
	from, file := filled(t)
	to := streamtest.New(t)
	if err := restore(t, file, to); err != nil {
		t.Fatal(err)
	}
	prod := stream.Query{Cluster: "prod"}
	restored := streamtest.History(t, to, prod)
	if !slices.EqualFunc(streamtest.History(t, from, prod), restored, func(a, b *events.Record) bool {
		return a.Ref == b.Ref && bytes.Equal(a.Body, b.Body)
	}) {
		t.Error("the history differs")
	}
	pause := streamtest.Mirror(t, to).View().Paused("prod", "healthcheck")
	if pause == nil || pause.Sequence > restored[0].Sequence {
		t.Error("writes were not paused before the first object")
	}
}

func TestRestoreRefusals(t *testing.T) {
	t.Parallel()
	from, file := filled(t)
	if err := restore(t, file, from); err == nil || !strings.Contains(err.Error(), "this one has prod") {
		t.Errorf("restoring over a cluster gave %v", err)
	}
	small := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 10 << 10})
	if err := restore(t, file, small); err == nil || !strings.Contains(err.Error(), "--stream-max-bytes") {
		t.Errorf("restoring into a small stream gave %v", err)
	}
	if n := len(streamtest.History(t, small, stream.Query{})); n != 0 {
		t.Errorf("a refused restore left %d events", n)
	}
}

func TestCheckRefusesWhatIsNotWhole(t *testing.T) {
	t.Parallel()
	_, file := filled(t)
	flipped := bytes.Clone(file)
	flipped[len(file)/2]++
	for _, damaged := range [][]byte{nil, []byte("{}"), file[:20], file[:len(file)/2], file[:len(file)-8], file[:len(file)-1], flipped, slices.Concat(file, file)} {
		if _, err := backup.Check(bytes.NewReader(damaged)); err == nil {
			t.Errorf("%d of %d bytes passed as a backup", len(damaged), len(file))
		}
	}
}

// failingFile is a backup whose second reading ends part way.
type failingFile struct {
	*bytes.Reader
	rewound bool
}

func (f *failingFile) Seek(offset int64, whence int) (int64, error) {
	f.rewound = true
	return f.Reader.Seek(offset, whence)
}

func (f *failingFile) Read(p []byte) (int, error) {
	if f.rewound && f.Len() < 100 {
		return 0, errors.New("cut short")
	}
	return f.Reader.Read(p[:min(len(p), 50)])
}

func TestARestoreThatStopsIsPlainlyUnfinishedAndCanRunAgain(t *testing.T) {
	t.Parallel()
	_, file := filled(t)
	url := streamtest.Server(t)
	reader := streamtest.Connect(t, stream.Options{URL: url})
	checked, err := backup.Check(&failingFile{Reader: bytes.NewReader(file)})
	if err != nil {
		t.Fatal(err)
	}
	first := streamtest.Connect(t, stream.Options{URL: url})
	if err := checked.Restore(t.Context(), first); err == nil || len(streamtest.History(t, first, stream.Query{})) < stream.Batch {
		t.Fatalf("the restore was to stop part way, and gave %v", err)
	}

	_, snapshotErr := reader.Snapshot(t.Context(), stream.Scope{})
	_, backupErr := backup.Write(t.Context(), reader, io.Discard)
	for _, err := range []error{snapshotErr, backupErr, reader.Ensure(t.Context())} {
		if !errors.Is(err, stream.ErrRestoring) {
			t.Errorf("using a half-restored stream gave %v", err)
		}
	}

	if err := restore(t, file, streamtest.Connect(t, stream.Options{URL: url, Restores: true})); err != nil {
		t.Fatal(err)
	}
	if n := len(streamtest.History(t, reader, stream.Query{})); n != 303+1 {
		t.Errorf("the stream holds %d events, want the backup's and a pause", n)
	}
}

// Whatever a file holds, a backup that passes the check has only the events that it lists.
func FuzzCheck(f *testing.F) {
	f.Add([]byte(`{"rollcallBackup":1}` + "\n" + `{"subject":"rollcall.v1.prod.node.a","body":"{}"}` + "\n" + `{"count":1}`))
	f.Add([]byte(`{"rollcallBackup":1,"limits":{}}{"subject":"rollcall.archive.prod.book","bytes":"AA=="}{"count":1}`))
	f.Fuzz(func(t *testing.T, lines []byte) {
		var file bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&file, gzip.NoCompression)
		_, _ = zipped.Write(lines)
		_ = zipped.Close()
		checked, err := backup.Check(bytes.NewReader(file.Bytes()))
		if err == nil && checked.Events+2 > bytes.Count(lines, []byte("{")) {
			t.Errorf("%q has %d events", lines, checked.Events)
		}
	})
}

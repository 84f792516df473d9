package embedded

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/sim/disk"
)

// written returns a server, and the block in which it has stored every sort of record.
func written(t testing.TB) (*Server, []byte) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := Start(t.Context(), Options{Dir: t.TempDir()})
	must(err)
	t.Cleanup(s.Close)
	conn, err := nats.Connect(s.URL())
	must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	must(err)
	handle, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.>"}})
	must(err)
	for i := range 6 {
		msg := &nats.Msg{Subject: fmt.Sprint("s.", i), Data: []byte("body")}
		if i%2 == 0 {
			msg.Header = nats.Header{"Some": {"header"}}
		}
		_, err := js.PublishMsg(t.Context(), msg)
		must(err)
	}
	must(handle.DeleteMsg(t.Context(), 2))
	must(handle.SecureDeleteMsg(t.Context(), 4))
	data, err := os.ReadFile(disk.Blocks(t, s.opts.Dir, "S")[0])
	must(err)
	return s, data
}

func TestAnyFlippedBitCostsOneRecord(t *testing.T) {
	t.Parallel()
	_, data := written(t)
	whole := newBlock("S", 1, data)
	if holes := whole.holes(); len(holes) > 0 {
		t.Fatalf("the server's own block has holes: %v", holes)
	}
	for start := 0; start < len(data); {
		r, _ := whole.intactAt(start)
		for bit := start * 8; bit < (start+r.length)*8; bit++ {
			// Without a header, which rollcall always sends, nothing protects the subject's length.
			if field := bit/8 - start; data[start+3] == 0 && (field == 20 || field == 21) {
				continue
			}
			damaged := bytes.Clone(data)
			damaged[bit/8] ^= 1 << (bit % 8)
			b := newBlock("S", 1, damaged)
			holes := b.holes()
			if len(holes) != 1 || holes[0].start != start || holes[0].end != start+r.length || b.isTorn(holes[0]) {
				t.Fatalf("bit %d of the record at %d to %d gives the holes %v", bit-start*8, start, start+r.length, holes)
			}
		}
		start += r.length
	}
}

func TestAWriteThatWasCutShortIsNoLoss(t *testing.T) {
	t.Parallel()
	_, data := written(t)
	for size := range data {
		b := newBlock("S", 1, data[:size])
		if holes := b.holes(); len(holes) > 1 || len(holes) == 1 && !b.isTorn(holes[0]) {
			t.Fatalf("the first %d bytes have the holes %v", size, holes)
		}
	}
}

func TestScrubFindsWhatTheServerHasNotRead(t *testing.T) {
	t.Parallel()
	s, _ := written(t)
	if s.scrub() {
		t.Error("it finds damage in whole files")
	}
	disk.Flip(t, s.opts.Dir, "S", "body")
	if !s.scrub() {
		t.Error("it misses a flipped bit")
	}
}

func FuzzBlock(f *testing.F) {
	s, data := written(f)
	s.Close()
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		b := newBlock("S", 1, data)
		holes := b.holes()
		if len(holes) > 0 {
			b.describe(holes)
		}
		if left := newBlock("S", 1, b.without(holes)).holes(); len(left) > 0 {
			t.Errorf("the mended block has the holes %v", left)
		}
	})
}

package lease

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

func TestAWithdrawnWordHoldsForAWhile(t *testing.T) {
	var w freshHistory
	start := time.Now()
	for _, step := range []struct {
		at         time.Duration
		partitions uint64
		want       []roster.WasFresh
	}{
		{0, 0b111, nil},
		{time.Second, 0b001, []roster.WasFresh{{Cluster: "c", Partitions: 0b110, Ago: time.Second}}},
		{3 * time.Second, 0b010, []roster.WasFresh{{Cluster: "c", Partitions: 0b100, Ago: 3 * time.Second}, {Cluster: "c", Partitions: 0b001, Ago: 2 * time.Second}}},
		{roster.FreshFor + time.Second, 0b010, []roster.WasFresh{{Cluster: "c", Partitions: 0b001, Ago: roster.FreshFor}}},
		{roster.FreshFor + 2*time.Second, 0b010, nil},
	} {
		if got := w.update(map[string]uint64{"c": step.partitions}, start.Add(step.at), func(roster.WasFresh) uint64 { return 0 }); !slices.Equal(got, step.want) {
			t.Errorf("at %s the former freshHistory is %v, want %v", step.at, got, step.want)
		}
	}
}

package roster_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

func TestLiveLeavesOutMembersThatLostTheirWork(t *testing.T) {
	now := time.Now()
	member := func(name, role string, seconds int) roster.Entry {
		return roster.Entry{Name: name, Role: role, TTL: 5 * time.Second, Seen: now.Add(-time.Duration(seconds) * time.Second)}
	}
	roster := roster.Roster{Now: now, Members: []roster.Entry{
		member("working", "a", 0), member("late", "a", 4), member("lapsed", "a", 5),
		{Name: "left", Role: "a", Seen: now, Left: true},
		member("in an outage", "b", 10), member("in it too", "b", 11),
		member("gone", "c", 21),
	}}
	var got []string
	for _, m := range roster.Live() {
		got = append(got, m.Name)
	}
	if want := []string{"working", "late", "in an outage", "in it too"}; !slices.Equal(got, want) {
		t.Errorf("live are %q, want %q", got, want)
	}
}

func TestAnIndexChangesNoAnswer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cluster := func() string { return fmt.Sprint("c", random.IntN(10)) }
	plain := roster.Roster{Now: time.Now()}
	for i := range 100 {
		plain.Members = append(plain.Members, roster.Entry{
			Name: fmt.Sprint(i), Role: "r", Partitions: 2, RecordsGaps: true, Seen: plain.Now.Add(-time.Duration(random.IntN(90)) * time.Second),
			Fresh:    map[string]uint64{cluster(): random.Uint64N(4)},
			WasFresh: []roster.WasFresh{{Cluster: cluster(), Partitions: 1, Ago: time.Second}, {Cluster: cluster(), Partitions: 2}},
		})
	}
	indexed := plain.Indexed()
	for i := range 11 {
		name := fmt.Sprint("c", i)
		answers := func(r roster.Roster) []any {
			return []any{r.Of(name), r.LastFresh("r", name, "node"), r.Gaps("r", name, 3, 2)}
		}
		if got, want := answers(indexed), answers(plain); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

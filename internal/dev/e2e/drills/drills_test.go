//go:build lab

package drills

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
)

var (
	full     = flag.Bool("full", false, "play every drill with default settings, and hold pages to their time limits")
	all      = flag.Bool("all", false, "play every drill, at twice the speed")
	labCount = flag.Int("labs", 4, "how many labs play side by side")
	settings = flag.String("with", "", "more flags for rollcall, to score settings of your own")
)

// A drill has either onLab or onAPIServer.
type drill struct {
	name string
	want bar
	// quick drills are also played without -full, at twice the speed.
	quick bool
	// nodes is how many the lab has at the start. Zero means 3.
	nodes int

	// onLab and onAPIServer prepare the cluster, call [stage.start], do the
	// damage and undo it.
	onLab       func(*realCluster)
	onAPIServer func(*simulatedCluster)
}

func allDrills() []drill {
	return slices.Concat(routineEvents, incidents, storms, nodeStates, controlPlane, timeBombs, networkFaults, networkRoutine)
}

func TestDrills(t *testing.T) {
	if err := lab.Supported(); err != nil {
		t.Fatal(err)
	}
	binary.Path(t) // a build would disturb the first drills

	drills := slices.DeleteFunc(allDrills(), func(d drill) bool { return !d.quick && !*all && !*full })
	forLabs, forStorms, forAPIServers := make(chan int, len(drills)), make(chan int, len(drills)), make(chan int, len(drills))
	for i, d := range drills {
		switch {
		case d.onLab != nil:
			forLabs <- i
		case d.want == fewPages:
			forStorms <- i
		default:
			forAPIServers <- i
		}
	}
	close(forLabs)
	close(forStorms)
	close(forAPIServers)

	rows := make([]string, len(drills))
	work := func(queue <-chan int, play func(*stage, drill)) {
		for i := range queue {
			t.Run(drills[i].name, func(t *testing.T) {
				rows[i] = fmt.Sprintf(rowFormat, drills[i].name, drills[i].want, "", "", "", "BROKE OFF")
				rows[i] = playAndScore(t, drills[i], play)
			})
		}
	}
	var lanes sync.WaitGroup
	for range *labCount {
		var shared sharedLab
		t.Cleanup(func() { shared.down(t) })
		lanes.Go(func() {
			work(forLabs, func(s *stage, d drill) { d.onLab(newRealCluster(s, &shared, d.nodes)) })
		})
	}
	// Storms take turns, since each holds 8,000 descriptors in this process.
	for _, queue := range []chan int{forStorms, forAPIServers} {
		lanes.Go(func() {
			work(queue, func(s *stage, d drill) { d.onAPIServer(newSimulatedCluster(s)) })
		})
	}
	lanes.Wait()

	fmt.Printf("\n"+rowFormat, "DRILL", "MUST BE", "PAGES", "FIRST", "POSTS", "RESULT")
	fmt.Print(strings.Join(rows, ""))
}

const rowFormat = "%-66s  %-26s  %5v  %7s  %5v  %s\n"

// playAndScore returns the drill's row of the table.
func playAndScore(t *testing.T, d drill, play func(*stage, drill)) string {
	s := newStage(t, d.want)
	play(s, d)
	got := s.finish()

	result := "ok"
	for _, miss := range d.want.misses(got, *full) {
		t.Error(miss)
	}
	if t.Failed() {
		result = "MISSED"
	}
	if s.named > 0 {
		result += fmt.Sprintf(", named after %.1f s", s.named.Seconds())
	}
	first := ""
	if got.pages > 0 {
		first = fmt.Sprintf("%.1f s", got.firstPage.Seconds())
	}
	row := fmt.Sprintf(rowFormat, d.name, d.want, got.pages, first, got.posts, result)
	if *full {
		fmt.Print(row) // the table is many minutes away
	}
	return row
}

func TestManualListsEveryDrill(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(binary.Root(t), "docs", "drills.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range allDrills() {
		if !strings.Contains(string(page), "| "+d.name+" |") {
			t.Errorf("docs/drills.md has no row for %q", d.name)
		}
	}
}

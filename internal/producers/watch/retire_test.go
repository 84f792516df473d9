package watch_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/watch"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// fleet is the changing listing of a running producer.
type fleet struct {
	listing atomic.Pointer[kube.Listing]
	stop    func()
}

func (r *rig) follow(grace time.Duration, contexts ...kube.Context) *fleet {
	f := new(fleet)
	f.set(contexts...)
	f.stop = streamtest.Go(r, watch.New(r.mirror, r.table, watch.Options{
		Timing: r.timing, LeaseTTL: 5 * time.Second,
		Listing: func() kube.Listing { return *f.listing.Load() },
		Grace:   func(string) time.Duration { return grace },
	}).Run)
	return f
}

func (f *fleet) set(contexts ...kube.Context) {
	listing := kube.Listing{Complete: []string{"ours"}}
	for _, c := range contexts {
		listing.Clusters = append(listing.Clusters, c.Follow(func() (kube.Context, bool) {
			latest := f.listing.Load().Clusters
			if i := slices.IndexFunc(latest, func(l kube.Context) bool { return l.Name == c.Name }); i >= 0 {
				return latest[i], true
			}
			return kube.Context{}, false
		}))
	}
	f.listing.Store(&listing)
}

func (r *rig) untilGone(cluster string) {
	r.Helper()
	r.until(cluster+" to be retired", func() bool { return len(r.mirror.View().Cluster(cluster).Kinds()) == 0 })
}

func (r *rig) openFindings(cluster string) []events.OpenFinding {
	v := r.mirror.View()
	in := findings.Input{View: v.Cluster(cluster), Fleet: v.Cluster(events.Fleet), Now: time.Now()}
	return findings.NewIndex(v.Cluster(cluster).Unsorted()...).Assess(in).Findings
}

func TestClustersComeAndGoBesideOneThatStays(t *testing.T) {
	r := newRig(t)
	f := r.follow(0)
	f.set(at("prod", r.prod))
	r.untilSync("prod", "watched")

	renewed := at("prod", r.prod)
	renewed.Config.BearerToken, renewed.Labels = "new", map[string]string{"env": "prod"}
	f.set(renewed, at("lab", r.server("x")))
	r.untilNodes("lab", "x")
	r.until("prod's labels", func() bool { return r.mirror.View().Cluster("prod").Labels()["env"] == "prod" })
	f.set(renewed)
	r.untilGone("lab")

	if lists := r.prod.Requests("list", "nodes"); lists != 1 {
		t.Errorf("prod's nodes were listed %d times", lists)
	}
	kept := func(record *events.Record) bool {
		return record.Cluster == "lab" && record.Name == "x" && !record.Deleted()
	}
	if !slices.ContainsFunc(streamtest.History(r, r.stream, stream.Query{}), kept) {
		t.Error("lab's history is lost")
	}
}

func TestAClusterIsSilentDuringItsGraceAndMayComeBack(t *testing.T) {
	r := newRig(t)
	f := r.follow(time.Hour, at("prod", r.prod))
	r.untilSync("prod", "watched")
	expect := r.mark()
	f.set()
	r.untilSync("prod", "Retiring")
	if open := r.openFindings("prod"); len(open) != 1 || open[0].Severity != events.SeverityInfo || !open[0].Silenced() {
		t.Errorf("its findings are %+v", open)
	}
	f.set(at("prod", r.prod))
	r.untilSync("prod", "watched")
	expect("silence/retiring -silence/retiring sync/watch sync/watch")
}

func TestARenamedOrRebuiltClusterDoesNotWaitForTheGrace(t *testing.T) {
	r := newRig(t)
	f := r.follow(time.Hour, at("default", r.prod))
	r.untilNodes("default", "a b c")
	f.set(at("prod", r.prod))
	r.untilNodes("prod", "a b c")
	r.untilGone("default")

	f.set()
	r.untilSync("prod", "Retiring")
	f.set(at("prod", r.server("new")))
	r.untilNodes("prod", "new")
}

func TestAClusterThatMovesIsWatchedAtItsNewAddress(t *testing.T) {
	r := newRig(t)
	front := r.overTLS()
	front.Start()
	old := at("prod", r.prod)
	old.Config.Host = front.URL
	f := r.follow(time.Hour, old)
	r.untilSync("prod", "watched")
	expect := r.mark()
	f.set(at("prod", r.prod))
	r.until("a new listing", func() bool { return r.prod.Requests("list", "nodes") == 2 })
	front.Close()
	r.cordon("a")
	r.untilCordoned("a")
	expect("node/a")
}

func TestOnlyWhatLeftOurOwnListIsRetiredAfterARestart(t *testing.T) {
	r := newRig(t)
	ours, theirs, taken := at("ours", r.prod), at("theirs", r.server("x")), at("taken", r.server("y"))
	ours.Origin, theirs.Origin, taken.Origin = "ours", "theirs", "ours"
	f := r.follow(0, ours, theirs, taken, at("plain", r.server("z")))
	for _, name := range []string{"ours", "theirs", "taken", "plain"} {
		r.untilSync(name, "watched")
	}
	f.stop()
	r.watch(taken) // another watcher has it

	r.follow(0)
	r.untilGone("ours")
	for _, name := range []string{"theirs", "taken", "plain"} {
		r.untilSync(name, "watched")
	}
}

func TestABadSecretPagesNobody(t *testing.T) {
	r := newRig(t)
	r.follow(0, kube.Context{Name: "new", Discovered: true, Err: errors.New("refused")})
	r.untilSync("new", "BadKubeconfig")
	if open := r.openFindings("new"); len(open) != 1 || open[0].Severity != events.SeverityWarning {
		t.Errorf("its findings are %+v", open)
	}
}

package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/workers"
)

// Health sums up a cluster in a word.
type Health string

// Healths.
const (
	HealthCritical Health = "critical"
	HealthWarning  Health = "warning"
	// HealthUnknown means that nothing is known to be wrong, but not all is known.
	HealthUnknown Health = "unknown"
	// HealthSilenced means that all that is wrong is silenced.
	HealthSilenced Health = "silenced"
	HealthOK       Health = "ok"
)

// healths are ordered worst first.
var healths = []Health{HealthCritical, HealthWarning, HealthUnknown, HealthSilenced, HealthOK}

// Cluster sums up one cluster. Its name is the cluster's.
type Cluster struct {
	Meta
	// DisplayName is another name to show.
	DisplayName string `json:"displayName,omitempty"`
	// Labels are those that --cluster-label gave it.
	Labels map[string]string `json:"labels,omitempty"`
	// UID is that of its kube-system Namespace.
	UID string `json:"uid,omitempty"`
	// Version is its API server's.
	Version string `json:"version,omitempty"`
	// Distribution and Cloud are as in its capabilities.
	Distribution string `json:"distribution,omitempty"`
	Cloud        string `json:"cloud,omitempty"`
	// Health is critical, warning, unknown, silenced or ok.
	Health Health `json:"health"`
	// Sync is the state of its worst source: watched, snapshot, broken, unwatched
	// (its watcher is gone) or none.
	Sync string `json:"sync"`
	// Nodes are counted by verdict, Groups by status and HealthChecks by state.
	Nodes        Counts `json:"nodes"`
	Groups       Counts `json:"groups"`
	HealthChecks Counts `json:"healthChecks"`
	// GroupsWithoutSignal counts the groups whose status is Unknown only because
	// nothing says what their machines should be like.
	GroupsWithoutSignal int `json:"groupsWithoutSignal,omitempty"`
	// Findings are counted by severity, or as silenced.
	Findings Counts `json:"findings"`
	// Other counts the objects of outside workers, by kind.
	Other Counts `json:"other,omitempty"`
	// Paused says that some or all outside writes are paused.
	Paused bool `json:"paused,omitempty"`

	findings []Finding
	// failing says that a node fails which no planned work covers.
	failing bool
}

// Counts counts things by their state. It has no zero entries.
type Counts map[string]int

// Total returns the sum.
func (c Counts) Total() (total int) {
	for _, n := range c {
		total += n
	}
	return total
}

// cell writes good/total. It is bad if any state among the rest is.
func (c Counts) cell(good ...string) Cell {
	if len(c) == 0 {
		return Cell{}
	}
	n, tone := 0, ToneGood
	for state, count := range c {
		if slices.Contains(good, state) {
			n += count
		} else if tone != ToneBad {
			tone = tones[state]
		}
	}
	return Cell{Text: fmt.Sprintf("%d/%d", n, c.Total()), Tone: tone}
}

// Only writes the counts of these states that are not zero, as "2 critical, 1 info".
func (c Counts) Only(states ...string) string {
	var parts []string
	for _, state := range states {
		if c[state] > 0 {
			parts = append(parts, fmt.Sprint(c[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

func clusterKind() Kind {
	return Kind{
		Plural: "clusters", Singular: "cluster", Aliases: []string{"cl"}, Event: events.KindCluster,
		lister: spec[Cluster]{
			items:   (*scope).summaries,
			names:   func(c Cluster) []string { return []string{c.DisplayName} },
			labels:  func(c Cluster) map[string]string { return c.Labels },
			filters: []filter[Cluster]{by("health", func(c Cluster) Health { return c.Health }, healths...)},
			columns: []column[Cluster]{
				col("HEALTH", func(c Cluster) Cell { return toned(c.Health) }),
				col("NODES", func(c Cluster) Cell { return c.Nodes.cell(string(events.VerdictHealthy)) }),
				col("GROUPS", Cluster.groupsCell),
				col("CHECKS", func(c Cluster) Cell { return c.HealthChecks.cell(string(events.CheckInSync)) }),
				col("FINDINGS", func(c Cluster) Cell { return number(c.Findings.Total()) }),
				col("SYNC", func(c Cluster) Cell { return toned(c.Sync) }),
				col("VERSION", func(c Cluster) Cell { return textCell(c.Version) }),
				optionalCol("LABELS", func(c Cluster) Cell { return textCell(labels.Set(c.Labels).String()) }),
				wideCol("DISPLAY-NAME", func(c Cluster) Cell { return textCell(c.DisplayName) }),
				wideCol("DISTRIBUTION", func(c Cluster) Cell { return textCell(c.Distribution) }),
				wideCol("CLOUD", func(c Cluster) Cell { return textCell(c.Cloud) }),
				wideCol("UID", func(c Cluster) Cell { return textCell(c.UID) }),
			},
		},
	}
}

// groupsCell leaves out the groups without a signal, which are neither well nor unwell.
func (c Cluster) groupsCell() Cell {
	counts, unknown := maps.Clone(c.Groups), string(events.GroupUnknown)
	if counts[unknown] == c.GroupsWithoutSignal {
		delete(counts, unknown)
	} else {
		counts[unknown] -= c.GroupsWithoutSignal
	}
	return counts.cell(string(events.GroupReady), string(events.GroupEmpty))
}

// summaries returns the cluster's one item, if the cluster exists and may go by name.
func (c *scope) summaries(name string) []Cluster {
	self := valueOf(workers.Get[events.Cluster](c, events.Self))
	if !c.exists() || name != "" && name != c.Name && name != self.DisplayName {
		return nil
	}
	return []Cluster{c.summary()}
}

// HasCluster reports whether the view holds anything of a cluster.
func (s *State) HasCluster(name string) bool { return s.scope(name).exists() }

// exists is false for a name that only a pause, a silence, a config or a gap mentions.
func (c *scope) exists() bool {
	return slices.ContainsFunc(c.Kinds(), func(k events.Kind) bool {
		return k != events.KindPause && k != events.KindSilence && k != events.KindClusterConfig && k != events.KindGap
	})
}

func (c *scope) summary() Cluster {
	object := workers.Get[events.Cluster](c, events.Self)
	self, capabilities := valueOf(object), valueOf(workers.Get[events.Capabilities](c, events.Self)).Capabilities
	sum := Cluster{
		Meta:        Meta{Cluster: c.Name, Name: c.Name, Stale: invalid(object)},
		DisplayName: self.DisplayName, Labels: c.Labels(), UID: self.UID, Version: cmp.Or(self.Version, capabilities.Version),
		Distribution: capabilities.Distribution, Cloud: capabilities.Cloud,
		Nodes: Counts{}, Groups: Counts{}, HealthChecks: Counts{}, Other: Counts{},
		Paused:   len(c.List(events.KindPause))+len(c.View.Cluster(events.Fleet).List(events.KindPause)) > 0,
		findings: open(c.findings("")),
	}
	var unsynced *Stale
	sum.Sync, unsynced = c.syncState()
	sum.Stale = cmp.Or(sum.Stale, unsynced, c.beyondHorizon())
	for _, record := range c.List(events.KindNode) {
		n := c.judged(workers.Decode[events.Node](record))
		sum.Nodes[string(n.Verdict)]++
		sum.failing = sum.failing || n.Verdict.Failing() && n.Planned.By == ""
		sum.Stale = cmp.Or(sum.Stale, n.Stale)
	}
	for _, g := range c.groups("") {
		sum.Groups[string(g.Status)]++
		sum.Stale = cmp.Or(sum.Stale, g.Stale)
		if g.Status == events.GroupUnknown && groups.LacksSignal(g.Reason) {
			sum.GroupsWithoutSignal++
		}
	}
	for _, h := range c.healthChecks("") {
		sum.HealthChecks[string(h.State)]++
		sum.Stale = cmp.Or(sum.Stale, h.Stale)
	}
	for _, kind := range c.outsideKinds() {
		sum.Other[string(kind)] = len(c.List(kind))
	}
	sum.Findings = CountFindings(sum.findings)
	sum.Health = sum.health()
	return sum
}

// CountFindings counts findings by severity, or as silenced.
func CountFindings(findings []Finding) Counts {
	counts := Counts{}
	for _, f := range findings {
		if f.Silenced() {
			counts[string(HealthSilenced)]++
		} else {
			counts[string(f.Severity)]++
		}
	}
	return counts
}

func (c Cluster) health() Health {
	silenced := slices.ContainsFunc(c.findings, func(f Finding) bool { return f.Silenced() && f.Severity != events.SeverityInfo })
	known := CountFindings(slices.DeleteFunc(slices.Clone(c.findings), Finding.saysUnknown))
	switch {
	case known[string(events.SeverityCritical)] > 0:
		return HealthCritical
	case known[string(events.SeverityWarning)] > 0, c.failing && !silenced:
		return HealthWarning
	case silenced:
		return HealthSilenced
	case c.Stale != nil, c.Nodes[string(events.VerdictUnknown)] > 0, known.Total() < len(c.findings):
		return HealthUnknown
	}
	return HealthOK
}

// syncState returns the state of the cluster's worst source, and why it is stale.
func (c *scope) syncState() (string, *Stale) {
	state := "none"
	var unwatched *Stale
	for _, sync := range workers.List[events.Sync](c) {
		stale := c.unsynced(sync)
		switch {
		case sync.Err != nil || sync.Value.State == events.SyncBroken:
			return string(events.SyncBroken), stale
		case stale != nil:
			unwatched = stale
		case state != string(events.SyncWatched):
			state = string(sync.Value.State)
		}
	}
	if unwatched != nil {
		return "unwatched", unwatched
	}
	return state, nil
}

// worseCluster orders by health, then by how much is wrong.
func worseCluster(a, b Cluster) int {
	unwell := func(c Cluster) int { return c.Nodes.Total() - c.Nodes[string(events.VerdictHealthy)] }
	critical := string(events.SeverityCritical)
	return cmp.Or(
		slices.Index(healths, a.Health)-slices.Index(healths, b.Health),
		unwell(b)-unwell(a), b.Findings[critical]-a.Findings[critical], b.Findings.Total()-a.Findings.Total(),
	)
}

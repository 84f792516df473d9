package notify

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/text"
)

// Limits, in characters, on text that comes from outside. Each is also made one
// line of printable characters, so that it cannot pass for a notice of its own.
const (
	maxName    = 200
	maxSummary = 400
	maxFact    = 2000
)

// linkText labels the link to the page.
const linkText = "Open in rollcall"

// fact is one line of a notice for people.
type fact struct{ label, value string }

// headline returns a notice's first line: [CRITICAL] KubeletDown: node n1 in cluster prod.
func (n notice) headline() string { return n.state() + " " + n.summary() }

func (n notice) state() string {
	switch {
	case n.test:
		return "[TEST]"
	case n.firing():
		return "[" + strings.ToUpper(string(n.Finding.Severity)) + "]"
	}
	return "[" + strings.ToUpper(string(n.Transition)) + "]"
}

// summary says in a line what the notice is about.
func (n notice) summary() string {
	f := n.Finding
	where := "cluster " + n.Cluster
	if n.Cluster == events.Fleet {
		where = "the fleet"
	}
	if f.Name == events.Self || f.Name == "" {
		return text.Excerpt(f.Reason+" in "+where, maxSummary)
	}
	return text.Excerpt(fmt.Sprintf("%s: %s %s in %s", f.Reason, f.Kind, f.Name, where), maxSummary)
}

// facts returns what a person needs besides the headline and the link.
func (n notice) facts() []fact {
	var facts []fact
	switch n.Transition {
	case merged:
		facts = []fact{{"Still failing", "it is now part of incident " + n.Finding.MergedInto + "."}}
	case resolved:
		facts = []fact{{"Over", "it lasted " + text.Duration(n.lasted()) + "."}}
	default:
		facts = []fact{
			{"What", n.Finding.Message},
			{"Who was hit", n.Impact},
			{"Since", n.since().UTC().Format("2006-01-02 15:04:05 MST")},
			{"First step", n.firstStep()},
		}
		if n.Transition == updated {
			facts = append(facts, fact{"Severity", "up from " + string(n.before.Finding.Severity)})
		}
	}
	return slices.Concat(printable(facts...), n.place(), printable(fact{"Incident", n.Finding.Incident}))
}

// place returns the facts that say where the trouble is.
func (n notice) place() []fact {
	return printable(fact{"Pool", text.Clip(n.Pool, maxName)}, fact{"Zone", text.Clip(n.Zone, maxName)}, fact{"Labels", labels.Set(n.Labels).String()})
}

// printable drops the facts that have no value, and makes one line of each other.
func printable(facts ...fact) []fact {
	var kept []fact
	for _, f := range facts {
		if f.value != "" {
			kept = append(kept, fact{f.label, text.Excerpt(f.value, maxFact)})
		}
	}
	return kept
}

func (n notice) firstStep() string { return reasons.FirstStepFor(n.Finding.Finding) }

// linkTo returns the address of the page at a notice's moment, with its node open.
func (o Options) linkTo(n notice) string {
	if o.ExternalURL == "" {
		return ""
	}
	// Rounded up, so that the page includes the event itself.
	query := url.Values{"at": {n.Time.UTC().Truncate(time.Second).Add(time.Second).Format(time.RFC3339)}}
	screen := ""
	if n.Cluster != events.Fleet {
		screen = "cluster"
		query.Set("cluster", n.Cluster)
	}
	if f := n.Finding; f.Kind == events.KindNode && f.Name != "" && len(f.Name) <= events.MaxNameBytes && !n.test {
		query.Set("open", string(f.Kind)+"/"+f.Name)
	}
	return strings.TrimSuffix(o.ExternalURL, "/") + "/#/" + screen + "?" + query.Encode()
}

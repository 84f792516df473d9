package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
)

// transition is what happened to a finding, as one destination sees it.
type transition string

const (
	opened   transition = "opened"
	updated  transition = "updated"
	silenced transition = "silenced"
	merged   transition = "merged"
	resolved transition = "resolved"
)

// ends reports whether the receiver should consider the finding closed.
func (t transition) ends() bool { return t == merged || t == resolved }

// notice is one thing to tell a destination.
type notice struct {
	// ID is the same on every attempt, from every replica.
	ID         string     `json:"id"`
	Transition transition `json:"transition"`
	Time       time.Time  `json:"time"`
	Cluster    string     `json:"cluster"`
	// Name is the name of the finding's event.
	Name string `json:"name"`
	// Finding is its last state, also when it has ended.
	Finding events.OpenFinding `json:"finding"`
	// before is what the destination was told last, or nil.
	before *notice
}

func (n notice) ref() events.Ref {
	return events.Ref{Cluster: n.Cluster, Kind: events.KindFinding, Name: n.Name}
}

// decide returns what a finding's event means to a destination that was last
// told before, if anything. Since it compares states, seeing an event twice
// tells nothing twice. Once told, a destination hears the rest of the story,
// even if the severity falls below least.
func decide(event events.Event, before *notice, least events.Severity) (notice, bool) {
	n := notice{
		ID:   digest(16, event.Subject(), event.Source, event.ID, event.Time.UTC().Format(time.RFC3339Nano)),
		Time: event.Time, Cluster: event.Cluster, Name: event.Name, before: before,
	}
	now, exists := event.Data.(*events.OpenFinding)
	if exists {
		n.Finding = *now
	}
	switch {
	case before == nil:
		n.Transition = opened
		return n, exists && !now.Silenced() && now.MergedInto == "" && now.Severity.Rank() >= least.Rank()
	case !exists:
		n.Transition, n.Finding = resolved, before.Finding
	case now.MergedInto != "":
		n.Transition = merged
	case now.Silenced():
		n.Transition = silenced
		return n, before.Transition != silenced
	case before.Transition == silenced:
		n.Transition = opened
	default:
		n.Transition = updated
		was := before.Finding
		return n, now.Severity != was.Severity || now.Message != was.Message || now.Covers != was.Covers
	}
	return n, true
}

// digest returns the first size bytes of the parts' hash, in hex.
func digest(size int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:size])
}

package projection

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

const (
	sandboxFailed = "FailedCreatePodSandBox"
	rangeUsedUp   = "failed to allocate for range 0: no IP addresses available in range set"
	agentDown     = "dial unix /run/cni.sock: connection refused"
)

// told is an Event. Its times are in seconds since the pod "b" was made.
type told struct {
	pod, reason, message string
	first, last          int
}

func failed(second int, message string) told {
	return told{"b", sandboxFailed, message, second, second}
}

func step(second int, reason string) told { return told{"b", reason, "", second, second} }

func secondsIn(n int) string {
	return time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC).Format(time.RFC3339)
}

func (e told) object(name int) string {
	return fmt.Sprintf(`{"kind": "Event", "metadata": {"name": "e%d", "namespace": "net", "creationTimestamp": %q},
		"involvedObject": {"name": %q}, "source": {"host": "one"}, "reason": %q, "message": %q, "firstTimestamp": %[2]q, "lastTimestamp": %[6]q}`,
		name, secondsIn(e.first), e.pod, e.reason, e.message, secondsIn(e.last))
}

const creatingStatus = `{containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}`

// startingBeacon returns a state with the node "one", and its beacon "b".
func startingBeacon(t *testing.T, status string) *State {
	t.Helper()
	state := NewState(append([]*Resource{nodes()}, Beacons("net")...), nil)
	putObject(t, state, "kind: Node\nmetadata: {name: one}")
	putObject(t, state, fmt.Sprintf("kind: Pod\nmetadata: {name: b, creationTimestamp: %q, %s}\nspec: {nodeName: one}\nstatus: %s", secondsIn(0), beaconMeta, status))
	return state
}

func waitingOf(state *State) string {
	node, _ := state.Payload(events.KindNode, "one")
	return node.(*events.Node).Beacon.Waiting
}

func TestEventsSayWhatABeaconWaitsFor(t *testing.T) {
	const creating = "ContainerCreating"
	for name, c := range map[string]struct {
		events []told
		want   string
	}{
		"a slow node":                  {nil, creating},
		"no address is left":           {[]told{failed(1, rangeUsedUp)}, sandboxFailed},
		"a CNI's agent is down":        {[]told{failed(1, agentDown)}, sandboxFailed},
		"another pod fails":            {[]told{{"a", sandboxFailed, rangeUsedUp, 1, 60}}, creating},
		"an earlier pod had its name":  {[]told{failed(-60, rangeUsedUp)}, creating},
		"a volume is missing":          {[]told{{"b", "FailedMount", rangeUsedUp, 1, 60}}, creating},
		"a slow pull":                  {[]told{step(1, "Pulling")}, "Pulling"},
		"a quick pull":                 {[]told{step(1, "Pulled"), step(1, "Pulling")}, creating},
		"a pull after failures":        {[]told{failed(1, rangeUsedUp), step(13, "Pulling")}, "Pulling"},
		"the sandbox later worked":     {[]told{step(1, "Pulled"), failed(1, rangeUsedUp)}, creating},
		"two starts fail in one Event": {[]told{{"b", sandboxFailed, agentDown, 1, 600}, step(13, "Pulled")}, sandboxFailed},
		"no address after a reboot":    {[]told{step(1, "Pulled"), failed(600, rangeUsedUp)}, sandboxFailed},
	} {
		state := startingBeacon(t, creatingStatus)
		for i, e := range c.events {
			putObject(t, state, e.object(i))
		}
		if got := waitingOf(state); got != c.want {
			t.Errorf("%s: the beacon waits for %q, want %q", name, got, c.want)
		}
	}
}

func TestEventsSayNothingOfABeaconThatRuns(t *testing.T) {
	state := startingBeacon(t, "{phase: Running, podIP: 192.0.2.1}")
	putObject(t, state, failed(1, rangeUsedUp).object(0))
	if got := waitingOf(state); got != "" {
		t.Errorf("the beacon waits for %q", got)
	}
}

func TestARetryOfASandboxChangesNoNode(t *testing.T) {
	state := startingBeacon(t, creatingStatus)
	versions := map[string]bool{}
	for try := range 10 {
		putObject(t, state, failed(12*try, fmt.Sprint("sandbox ", try, ": ", rangeUsedUp)).object(try))
		versions[payloadJSON(state, events.KindNode, "one")] = true
	}
	if len(versions) != 1 {
		t.Errorf("the node had these versions: %v", versions)
	}
}

func FuzzStartEvent(f *testing.F) {
	f.Add([]byte(failed(1, rangeUsedUp).object(0)))
	f.Fuzz(func(t *testing.T, object []byte) {
		state := startingBeacon(t, creatingStatus)
		table := state.Tables()[len(state.Tables())-1]
		if _, item, err := table.Trim(object); err == nil {
			table.Put(item)
		}
		if got := waitingOf(state); got != "ContainerCreating" && got != "Pulling" && got != sandboxFailed {
			t.Errorf("the beacon waits for %q", got)
		}
	})
}

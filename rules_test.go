package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/rollcall/rollcall/"

// A rule forbids packages to depend, however indirectly, on others. Patterns
// match whole import paths, ours without the module's.
type rule struct {
	from, on, reason string
}

func rules() []rule {
	const (
		decisions = `workers/(balancer|capability|healthcheck|instancegroup|network|nodeprobe|triage)`
		nats      = `github.com/nats-io/.*`
		clouds    = `(google.golang.org/api|github.com/aws|github.com/Azure)/.*`
		foreign   = `[^/]+\.[^/]+/.*`
	)
	return []rule{
		{`events`, `workers.*|internal/.*|` + foreign, "any producer can import events, so it needs only the standard library"},
		{`workers`, `workers/.*|internal/.*|` + foreign, "the contract needs only events"},
		{decisions + `|internal/ports/.*`, nats + `|` + clouds + `|k8s.io/client-go/.*`, "a worker decides; adapters talk to the outside"},
		{decisions, decisions, "workers share nothing but the stream"},
		{`internal/ports/.*`, decisions + `|internal/adapters/(gce|aws|azure|kube|probe)`, "a port belongs to neither the worker nor the adapter"},
		{`internal/(adapters|producers)/.*`, decisions, "adapters and producers know a worker only by its port"},
		{`workers/pool`, clouds + `|github.com/nats-io/nats-server/.*|` + decisions, "an outside worker should not compile what it does not run"},
		{`internal/(stream/view|pool/roster|report|report/(balancers|findings|timeline|requirement))`, nats, "state and joins work the same on a live view, a past one and a test's"},
		{`internal/(report(/.*)?|api)`, `internal/(app|cli)`, "imports run from cli to app to api to report"},
		{`internal/report`, `internal/api`, "imports run from api to report"},
		{`internal/(producers|adapters|notify|stream|pool)(/.*)?`, `internal/(app|cli|api)`, "app alone wires the parts together"},
		{`internal/adapters/gce`, `github.com/(aws|Azure)/.*`, "each adapter has one SDK"},
		{`internal/adapters/aws`, `(google.golang.org/api|github.com/Azure)/.*`, "each adapter has one SDK"},
		{`internal/adapters/azure`, `(google.golang.org/api|github.com/aws)/.*`, "each adapter has one SDK"},
		{`internal/(app|api|report)|workers.*`, `internal/sim/.*`, "only the demo runs on simulators"},
		{`internal/cli`, `k8s.io/client-go/(kubernetes|informers)|github.com/aws/aws-sdk-go-v2/service/ec2`, "each adds a minute to a newcomer's first build"},
	}
}

func TestInternalCanBeTakenInAtAGlance(t *testing.T) {
	const most = 18
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	if len(entries) > most {
		t.Errorf("internal/ has %d entries, and may have %d: put the new package under its stage of the pipeline", len(entries), most)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	// The standard library has a folder named internal too.
	listing := strings.NewReplacer(module, "", " internal/", " std/internal/").Replace(string(out))
	for _, r := range rules() {
		from, on := regexp.MustCompile(`^(`+r.from+`)$`), regexp.MustCompile(`^(`+r.on+`)$`)
		applies := false
		for line := range strings.Lines(listing) {
			paths := strings.Fields(line)
			if !from.MatchString(paths[0]) {
				continue
			}
			applies = true
			for _, dependency := range paths[1:] {
				if on.MatchString(dependency) {
					t.Errorf("%s depends on %s, but %s", paths[0], dependency, r.reason)
					break
				}
			}
		}
		if !applies {
			t.Errorf("no package matches %s", r.from)
		}
	}
}

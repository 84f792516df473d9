//go:build e2e

package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
	"github.com/rollcall/rollcall/internal/sim/link"
	"github.com/rollcall/rollcall/internal/stream"
)

// rig is a deployment, the world around it, and the checker.
type rig struct {
	t       *testing.T
	program string
	random  *rand.Rand
	// patience is how long a round may take to recover.
	patience time.Duration

	// nats is set in a cluster. disk and dataDir are those of an embedded server.
	nats    *natsCluster
	disk    *disk.Disk
	dataDir string
	// store holds the flags that lead a command to the stream.
	store  []string
	stream *stream.Stream

	world   *world
	members []*member
	// revive are the members to start again at the end of the round.
	revive []*member
	// readers are stalled clients of the API. They stay until the round has been checked.
	readers []net.Conn
	witness *witness
	pager   *pager
}

// member is a rollcall process. In a cluster, it has a link of its own to each NATS server.
type member struct {
	name         string
	roles, store []string
	// mortal members of a cluster are killed. The others live through the whole run,
	// so that a leak would add up in them.
	mortal bool

	links   []*link.Link
	process *proc.Process
	// page and profiles are the URLs that it serves.
	page, profiles string
	level          resources
}

func newRig(t *testing.T, s shape, program string, random *rand.Rand) *rig {
	r := &rig{t: t, program: program, random: random, patience: eventually.Timeout, pager: startPager(t)}
	r.world = newWorld(t, rand.New(rand.NewPCG(random.Uint64(), 0)))
	s.deploy(r)
	r.witness = startWitness(t, r.stream)
	if _, err := r.recover(); err != nil {
		t.Fatalf("before any fault: %v", err)
	}
	return r
}

// settings are those that a deployment and a fresh computation share.
func (r *rig) settings() []string {
	return []string{
		"--kubeconfig", r.world.kubeconfig, "--all-contexts",
		"--probe-allow-cidr", kubelet.Loopback, "--proxy-port", strconv.Itoa(r.world.machines.ProxyPort),
		"--cloud", "gce", "--gce-endpoint", r.world.cloudURL, "--gce-project", project, "--gce-qps", "500",
	}
}

func (r *rig) start(m *member) {
	// A process that cannot reach NATS at its start says so and exits, as a pod would.
	eventually.NoError(r.t, func() error {
		m.process = proc.Start(r.t, proc.Command(r.t, r.program, slices.Concat([]string{"run"}, m.roles, m.store, r.settings(), []string{
			"--stream-max-bytes", "16Mi", "--listen", "127.0.0.1:0", "--pprof-listen", "127.0.0.1:0", "--member-name", m.name,
			// With the usual wait of 30 s, no round would last long enough to page.
			"--notify-webhook", r.pager.url, "--notify-min-severity", "critical", "--notify-after", "2s",
			"--allow-write", "healthchecks", "--grace", "2s", "--cloud-resync", "2s", "--max-writes", "1000",
		})...))
		m.page = m.process.WaitFor(`"url":"(\S+?)"|rollcall: `)[1]
		if m.page == "" {
			return errors.New(m.process.Stderr())
		}
		m.profiles = m.process.WaitFor(`"pprof":"(\S+?)"`)[1]
		return nil
	})
}

// command runs a command against the deployment.
func (r *rig) command(args ...string) proc.Result {
	return proc.Run(r.t, proc.Command(r.t, r.program, append(args, r.store...)...))
}

// round holds faults for a while, under churn, and heals them. It returns how
// long recovery took from then, or what was violated.
func (r *rig) round(faults ...fault) (time.Duration, error) {
	stopChurn := r.world.churn()
	// Faults that need NATS to answer go in first, and are healed last.
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.order, b.order) })
	var heals []func()
	for _, f := range faults {
		heals = append(heals, f.inject(r))
	}
	// Some rounds end within the lease TTL, and some outlast it.
	retry.Sleep(r.t.Context(), time.Second+time.Duration(r.random.Int64N(int64(8*time.Second))))
	stopChurn()
	for _, heal := range slices.Backward(heals) {
		if heal != nil {
			heal()
		}
	}
	return r.recover()
}

func (r *rig) recover() (time.Duration, error) {
	healed := time.Now()
	for _, m := range r.revive {
		if m.process.Exited() {
			r.start(m)
		}
	}
	r.revive = nil
	if err := r.await(r.converged); err != nil {
		return 0, err
	}
	took := time.Since(healed)
	if err := r.await(r.equalsFreshComputation); err != nil {
		return 0, err
	}
	r.dropReaders()
	return took, r.await(r.atLevel)
}

// await retries a check. What can never mend ends the wait at once.
func (r *rig) await(check func() error) error {
	slow := false
	for began := time.Now(); ; retry.Sleep(r.t.Context(), 100*time.Millisecond) {
		err := check()
		if lasting := errors.Join(r.witness.violations(), r.pager.violations(), r.world.wrongWrites(), r.crashes()); lasting != nil {
			return lasting
		}
		if err == nil || time.Since(began) > r.patience {
			return err
		}
		if !slow && time.Since(began) > 20*time.Second {
			slow = true
			r.t.Logf("still waiting: %.1000s", err)
		}
	}
}

func (r *rig) crashes() error {
	for _, m := range r.members {
		if m.process.Exited() || strings.Contains(m.process.Stderr(), "a worker panicked") {
			return fmt.Errorf("%s crashed", m.name)
		}
	}
	return nil
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

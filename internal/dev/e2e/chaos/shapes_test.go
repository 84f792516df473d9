//go:build e2e

package chaos

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/sim/link"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
)

// diskBytes is the size of each NATS server's disk.
const diskBytes = 128 << 20

// A shape is one way to deploy rollcall, with the faults that it can have.
type shape struct {
	name   string
	deploy func(*rig)
	faults []fault
}

func clustered() shape {
	return shape{"cluster", deployOnCluster, slices.Concat(commonFaults(), clusterFaults())}
}

func single() shape {
	return shape{"embedded", deployEmbedded, slices.Concat(commonFaults(), embeddedFaults())}
}

// deployOnCluster starts three NATS servers, and two processes for each group of roles.
func deployOnCluster(r *rig) {
	r.nats = startNATS(r.t)
	r.stream = r.nats.connect()
	r.store = []string{"--nats-url", r.nats.url()}
	for _, roles := range [][]string{{"watch"}, {"nodeprobe"}, {"healthcheck", "balancer", "capability", "instancegroup", "triage", "notify", "api"}} {
		for i := range 2 {
			m := &member{name: fmt.Sprint(roles[0], "-", i), roles: roles, mortal: i == 1}
			var urls []string
			for _, server := range r.nats.servers {
				l, err := link.Start(r.t.Context(), server.addr)
				r.must(err)
				r.t.Cleanup(l.Close)
				m.links = append(m.links, l)
				urls = append(urls, "nats://"+l.Addr())
			}
			m.store = []string{"--nats-url", strings.Join(urls, ","), "--stream-replicas", "3"}
			r.start(m)
			r.members = append(r.members, m)
		}
	}
}

// deployEmbedded starts one process with every role and a NATS server inside.
func deployEmbedded(r *rig) {
	r.disk = disk.Small(r.t, diskBytes)
	r.dataDir = filepath.Join(r.disk.Dir, "data")
	r.store = []string{"--data-dir", r.dataDir}
	r.members = []*member{{name: "all", store: r.store}}
	r.start(r.members[0])

	var err error
	r.stream, err = stream.Connect(r.t.Context(), stream.Options{Locate: func() (string, error) { return embedded.ReadURL(r.dataDir) }})
	r.must(err)
	r.t.Cleanup(r.stream.Close)
}

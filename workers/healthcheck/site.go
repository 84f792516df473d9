package healthcheck

import (
	"cmp"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cloud/providerid"
	"github.com/rollcall/rollcall/workers"
)

// site is what names and decisions need to know of a cluster. An empty field
// is not known.
type site struct {
	placement
	// uid is the UID of kube-system.
	uid string
	// clusterID is the id in the cloud controller's shared names.
	clusterID string
	// noProxyPort says that the capability nodesHealthCheck is no.
	noProxyPort bool
}

// placement is where a cluster's nodes run.
type placement struct {
	project, region string
	// elsewhere is the scheme of the nodes' provider IDs, if none is GCE's.
	elsewhere string
}

// locate finds the project and region that most nodes are in, and one node there.
func locate(view workers.View) (placement, providerid.ID) {
	var best placement
	var sample providerid.ID
	var elsewhere string
	counts := map[placement]int{}
	for _, node := range workers.List[events.Node](view) {
		if node.Value == nil {
			continue
		}
		id, err := providerid.Parse(node.Value.ProviderID)
		if err != nil {
			continue
		}
		if id.Cloud != providerid.GCE {
			elsewhere, _, _ = strings.Cut(id.Key, "://")
			continue
		}
		at := placement{project: id.Account, region: id.Zone[:max(0, strings.LastIndex(id.Zone, "-"))]}
		if counts[at]++; counts[at] > counts[best] || best == (placement{}) {
			best, sample = at, id
		}
	}
	if len(counts) == 0 {
		best.elsewhere = elsewhere
	}
	return best, sample
}

// readSite completes a placement. project, if set, overrides the nodes'.
func readSite(view workers.View, at placement, project string) site {
	s := site{placement: at}
	s.project = cmp.Or(project, at.project)
	if cluster := workers.Get[events.Cluster](view, events.Self).Value; cluster != nil {
		s.uid, s.clusterID = cluster.UID, cluster.GCEClusterID
	}
	if result := workers.Get[events.Capabilities](view, events.Self).Value; result != nil {
		serves := result.Capabilities.NodesHealthCheck
		s.noProxyPort = serves != nil && !*serves
	}
	return s
}

package instancegroup

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
)

// skews are the properties that should be alike throughout a pool. Behind its
// peers a node is outdated; level with them it may still be, so skew never
// calls one current.
var skews = []struct {
	property, reason string
	value            func(*node) string
	// order is positive if a is ahead of b.
	order func(a, b *node) int
}{
	{"kubelet", "KubeletSkew", func(n *node) string { return n.KubeletVersion }, byKubelet},
	{"image", "ImageSkew", label("eks.amazonaws.com/nodegroup-image"), byAge},
	{"image", "ImageSkew", label("kubernetes.azure.com/node-image-version"), byAKSImage},
}

// markSkew marks the machines that are behind a peer of the same architecture.
func (g *group) markSkew() {
	machines := g.machines
	for _, m := range machines {
		m.skew = groups.Judgement{}
	}
	g.typical = typicalNode(machines)
	if g.typical != nil {
		return
	}
	for _, skew := range skews {
		leaders := map[string]*node{}
		for _, m := range machines {
			if n := m.node(); n != nil && skew.value(n) != "" {
				leader := leaders[n.Architecture]
				if leader == nil || skew.order(n, leader) > 0 {
					leaders[n.Architecture] = n
				}
			}
		}
		for _, m := range machines {
			n := m.node()
			if n == nil || m.skew.Known() || skew.value(n) == "" {
				continue
			}
			leader := leaders[n.Architecture]
			if have, want := skew.value(n), skew.value(leader); have != want && skew.order(leader, n) > 0 {
				m.skew = groups.Judgement{
					Status: events.InstanceNeedsUpdate, Reason: skew.reason, Current: have, Wanted: want,
					Message: "It has " + skew.property + " " + have + ", while its pool has moved on to " + want + ".",
				}
			}
		}
	}
}

// typicalNode returns one of the machines' nodes if all are alike, and otherwise nil.
func typicalNode(machines []*machine) (typical *node) {
	for _, m := range machines {
		n := m.node()
		typical = cmp.Or(typical, n)
		if n != nil && !sameSkew(n, typical) {
			return nil
		}
	}
	return typical
}

// sameSkew reports whether two nodes have the same architecture and properties.
func sameSkew(a, b *node) bool {
	for _, skew := range skews {
		if skew.value(a) != skew.value(b) {
			return false
		}
	}
	return a.Architecture == b.Architecture
}

func label(key string) func(*node) string {
	return func(n *node) string { return n.Labels[key] }
}

// byAge is for values with no order of their own: a pool's newest node was made
// from what the pool wants.
func byAge(a, b *node) int { return a.Created.Compare(b.Created) }

// byAKSImage orders by the date that ends an image's name, since AKS reimages a
// machine under its old Node.
func byAKSImage(a, b *node) int {
	date := func(n *node) []int {
		image := n.Labels["kubernetes.azure.com/node-image-version"]
		// Older images are dated 2023.01.10, and newer ones 202401.09.0.
		parts := numbers(image[strings.LastIndex(image, "-")+1:])
		if len(parts) == 3 && parts[0] > 99999 {
			return append([]int{parts[0] / 100, parts[0] % 100}, parts[1:]...)
		}
		return parts
	}
	return cmp.Or(slices.Compare(date(a), date(b)), byAge(a, b))
}

// byKubelet orders by release, and by GKE's build number. Other suffixes, such
// as EKS's commit, have no order.
func byKubelet(a, b *node) int {
	if a.KubeletVersion == b.KubeletVersion {
		return 0
	}
	version := func(n *node) []int {
		release := strings.Replace(strings.TrimPrefix(n.KubeletVersion, "v"), "-gke.", ".", 1)
		if end := strings.IndexAny(release, "-+"); end >= 0 {
			release = release[:end]
		}
		return numbers(release)
	}
	if va, vb := version(a), version(b); va != nil && vb != nil {
		return slices.Compare(va, vb)
	}
	return 0
}

// numbers reads 1.2.3, and returns nil for anything else.
func numbers(dotted string) []int {
	var parts []int
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil
		}
		parts = append(parts, n)
	}
	return parts
}

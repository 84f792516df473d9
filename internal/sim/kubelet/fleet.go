// Package kubelet simulates the health ports of nodes on loopback: a kubelet
// over TLS and a kube-proxy, each of which can be killed, frozen or stalled.
// Their answers follow those of Kubernetes 1.34.
package kubelet

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"syscall"
)

// Loopback holds every address of a [Fleet]. A prober must be told to allow it.
const Loopback = "127.0.0.0/8"

// Fleet is a set of nodes, each on an address of its own, whose kube-proxies
// share a port number. Where the system has only 127.0.0.1, as macOS does, the
// kubelets share that address and there are no kube-proxies.
//
// The zero value is ready. Set the fields before the first Add.
type Fleet struct {
	// Authority signs the kubelets' certificates. Nil means that each signs its
	// own, as under kubeadm.
	Authority *Authority
	// Token is the bearer token that may read a kubelet's health. Empty means none.
	Token string
	// ProxyPort is the kube-proxies' port. If it is zero, the first Add picks one.
	ProxyPort int
	// First is the first node's address. The default is in a random block of
	// [Loopback], which keeps fleets that run at once apart.
	First netip.Addr

	mu    sync.Mutex
	last  netip.Addr
	nodes []*Node
}

// Add starts a node's daemons on the next address.
func (f *Fleet) Add(name string) (*Node, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last.IsValid() {
		f.last = f.last.Next()
	} else {
		f.last = cmp.Or(f.First, netip.AddrFrom4([4]byte{127, byte(1 + rand.N(250)), byte(rand.N(256)), 1}))
	}

	node, err := newNode(name, f.Authority, f.Token)
	if err != nil {
		return nil, err
	}
	err = node.start(f.last, f.ProxyPort)
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		node.Kubelet.addr = netip.MustParseAddrPort("127.0.0.1:0")
		err = node.Kubelet.Revive()
	} else if err == nil && f.ProxyPort == 0 {
		f.ProxyPort = node.Proxy.Port()
	}
	if err != nil {
		node.Kill()
		return nil, fmt.Errorf("starting simulated node %s: %w", name, err)
	}
	f.nodes = append(f.nodes, node)
	return node, nil
}

// Close kills every node.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range f.nodes {
		node.Kill()
	}
}

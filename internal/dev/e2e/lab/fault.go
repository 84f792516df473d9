//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
)

// AllPackets is the match of [Host.Drop] that takes a host off the network.
const AllPackets = ""

// Drop loses the packets to and from other hosts that match an nftables
// expression, such as "tcp dport 6443", until [Host.Reconnect].
func (h *Host) Drop(match string) error {
	const rules = `table inet fault {
		chain in { type filter hook input priority 0; iifname != "lo" %[1]s drop; }
		chain out { type filter hook postrouting priority 0; oifname != "lo" %[1]s drop; }
	}`
	return h.run("", "nft", fmt.Sprintf(rules, match))
}

// DropArriving loses the packets that match, from other hosts or from the host's
// own pods, whether they are for it or only pass through, until [Host.Reconnect].
// The match sees a Service's address, and not yet the pod's behind it.
func (h *Host) DropArriving(match string) error {
	const rules = `table inet fault {
		chain arriving { type filter hook prerouting priority mangle; iifname != "lo" %s drop; }
	}`
	return h.run("", "nft", fmt.Sprintf(rules, match))
}

// Reconnect undoes every [Host.Drop] and [Host.DropArriving].
func (h *Host) Reconnect() error {
	return h.run("", "nft", "add table inet fault; delete table inet fault") // only a table that exists can be deleted
}

// PowerOff ends a node's components as a loss of power would: no peer is told
// that its connections have closed.
func (h *Host) PowerOff() error {
	return errors.Join(h.Drop(AllPackets), h.Stop("kubelet"), h.Stop("kube-proxy"), h.Stop("containerd"))
}

// PowerOn brings a node back with a new boot ID, its network and its runtime.
// The caller starts the kubelet and kube-proxy.
func (h *Host) PowerOn() error {
	const newBootID = `cat /proc/sys/kernel/random/uuid >/run/boot_id`
	if err := errors.Join(h.run("", "sh", "-c", newBootID), h.Reconnect(), h.Start("containerd")); err != nil {
		return err
	}
	return h.await(context.Background(), "ctr", "--connect-timeout=1s", "version") // a kubelet that finds no runtime ends
}

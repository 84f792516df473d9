package config

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// Beacons says where a cluster's beacons are, and how to be believed by them.
type Beacons struct {
	// Namespace is empty where the network is not checked.
	Namespace string
	// Token is a secret.
	Token string
	// Simulated answers in place of real beacons. Only the demo sets it.
	Simulated beacons.Asker
}

// Register implements [Group].
func (b *Beacons) Register(flags *pflag.FlagSet) {
	flags.StringVar(&b.Namespace, "beacon-namespace", "", "check the network through the beacons in this `namespace` (default: no network checks)")
	flags.StringVar(&b.Token, "beacon-token", "", "the `token` that the beacons and the network role share; prefer the variable, as other users can read flags")
	perCluster(flags, "beacon-namespace", "beacon-token")
}

// Validate checks the name, and drops the line end that a token from a file has.
func (b *Beacons) Validate() error {
	b.Token = strings.TrimSpace(b.Token)
	if b.Namespace != "" && len(validation.IsDNS1123Label(b.Namespace)) > 0 {
		return fmt.Errorf("--beacon-namespace: %.70q is not the name of a namespace", b.Namespace)
	}
	return nil
}

// Beacon holds the settings of a beacon itself.
type Beacon struct {
	Listen string
	// Resolver is empty for the pod's own.
	Resolver string
}

// Register implements [Group].
func (b *Beacon) Register(flags *pflag.FlagSet) {
	flags.StringVar(&b.Listen, "beacon-listen", fmt.Sprint(":", beacons.Port), "`address` on which a beacon listens; its peers expect this port")
	flags.StringVar(&b.Resolver, "beacon-resolver", "", "`address` and port of the DNS server that a beacon asks (default: the first in /etc/resolv.conf)")
}

// Validate checks the address.
func (b *Beacon) Validate() error {
	if _, err := netip.ParseAddrPort(b.Resolver); b.Resolver != "" && err != nil {
		return fmt.Errorf("--beacon-resolver: %.70q is not an address and port, such as 10.96.0.10:53", b.Resolver)
	}
	return nil
}

package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/adapters/beacon"
	"github.com/rollcall/rollcall/internal/app/config"
)

// RunBeacon runs a node's beacon until ctx ends.
func RunBeacon(ctx context.Context, cfg *config.Config) error {
	opts, err := beaconOptions(cfg)
	if err != nil {
		return err
	}
	listen := net.ListenConfig{KeepAlive: -1} // every connection has a deadline
	listener, err := listen.Listen(ctx, "tcp", cfg.Beacon.Listen)
	if err != nil {
		return fmt.Errorf("--beacon-listen: %w", err)
	}
	log := zerolog.Ctx(ctx)
	if !opts.APIServer.IsValid() {
		log.Warn().Msg("not checking the API server's Service: KUBERNETES_SERVICE_HOST holds no address")
	}
	if !opts.Resolver.Address.IsValid() {
		log.Warn().Msg("not checking DNS: /etc/resolv.conf names no server")
	}
	log.Info().Str("node", opts.Node).Stringer("address", listener.Addr()).Msg("running")
	beacon.New(opts).Run(ctx, listener)
	return nil
}

// beaconOptions joins the settings with what the kubelet gives every pod.
func beaconOptions(cfg *config.Config) (opts beacon.Options, err error) {
	opts.Node, opts.Token = cfg.Agent.Node, cfg.Beacons.Token
	switch {
	case opts.Node == "":
		return opts, errors.New("a beacon must know its node: set NODE_NAME from the pod's spec.nodeName")
	case opts.Token == "":
		return opts, errors.New("a beacon needs the token that the network role holds: set ROLLCALL_BEACON_TOKEN")
	}
	// What does not parse stays zero, and is not checked.
	opts.APIServer, _ = netip.ParseAddrPort(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
	conf, _ := os.ReadFile("/etc/resolv.conf")
	opts.Resolver = beacon.ParseResolver(string(conf))
	if cfg.Beacon.Resolver != "" {
		opts.Resolver.Address = netip.MustParseAddrPort(cfg.Beacon.Resolver) // it was validated
	}
	opts.Guard, err = cfg.Probe.Guard()
	return opts, err
}

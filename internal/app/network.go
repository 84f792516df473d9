package app

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/adapters/beacon"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/doctor"
	"github.com/rollcall/rollcall/workers/network"
)

func (a *App) network(context.Context) (component, error) {
	hasToken := anyCluster(a.Config, func(cfg *config.Config) bool { return cfg.Beacons.Token != "" })
	hasBeacons := anyCluster(a.Config, func(cfg *config.Config) bool { return cfg.Beacons.Namespace != "" })
	switch {
	case !hasToken && !hasBeacons && a.everything:
		return component{}, nil
	case !hasToken:
		return component{}, errors.New("the role network needs the token that the beacons hold: set ROLLCALL_BEACON_TOKEN")
	}
	return a.pool(network.New(func(cluster string) network.Config {
		if a.Config.Beacons.Simulated != nil {
			return network.Config{Beacons: a.Config.Beacons.Simulated}
		}
		// The client closes each connection that falls idle, so it needs no closing itself.
		return network.Config{Beacons: beaconClient(a.Config.For(cluster))}
	}))
}

func beaconClient(cfg *config.Config) *beacon.Client {
	guard, _ := cfg.Probe.Guard() // it was validated
	return beacon.NewClient(cfg.Beacons.Token, guard)
}

func checkBeacons(ctx context.Context, checks *doctor.Checks, api *doctor.API, cfg *config.Config) {
	switch {
	case cfg.Beacons.Namespace == "":
	case cfg.Beacons.Token == "":
		checks.Beacons(ctx, api, cfg.Beacons.Namespace, nil)
	default:
		client := beaconClient(cfg)
		defer client.Close()
		checks.Beacons(ctx, api, cfg.Beacons.Namespace, client)
	}
}

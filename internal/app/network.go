package app

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/adapters/beacon"
	"github.com/rollcall/rollcall/internal/app/config"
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
		settings := a.Config.For(cluster)
		guard, _ := settings.Probe.Guard() // it was validated
		// The client closes each connection that falls idle, so it needs no closing itself.
		return network.Config{Beacons: beacon.NewClient(settings.Beacons.Token, guard)}
	}))
}

package app

import (
	"context"

	"github.com/rollcall/rollcall/workers/capability"
)

func (a *App) capability(context.Context) (part, error) {
	return a.pool(capability.New(capability.Options{
		Overrides: func(cluster string) map[string]string { return a.Config.For(cluster).Capability.Overrides },
	}))
}

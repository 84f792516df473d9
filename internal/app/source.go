package app

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

// SourceOptions choose what a read command looks at. The zero value is the
// deployment as it is now.
type SourceOptions struct {
	// At, if set, is the moment to look at.
	At time.Time
	// Once runs the pipeline in memory against the kubeconfig.
	Once bool
	// Seed, if set, runs the pipeline in memory on what it publishes.
	Seed Seed
	// Timeout bounds the wait for a run in memory.
	Timeout time.Duration
	// Follow says that the command will wait or follow. See [Join].
	Follow bool
}

// OpenSource opens a source. A run in memory has come to rest when it returns,
// and answers live questions until Close.
func OpenSource(ctx context.Context, cfg *config.Config, opts SourceOptions) (*source.Source, error) {
	if !opts.Once && opts.Seed == nil {
		access := Read
		if opts.Follow {
			access = Join
		}
		conn, err := Connect(ctx, cfg, access)
		if err != nil {
			return nil, err
		}
		return &source.Source{Stream: conn.Stream, At: opts.At, Close: conn.Close}, nil
	}

	names := ComputingRoles()
	if opts.Once {
		names = append(names, roster.RoleWatch)
	}
	run, err := StartOneOff(ctx, cfg, names, opts.Seed)
	if err != nil {
		return nil, err
	}
	settled, err := run.Settle(ctx, opts.Timeout)
	if err == nil && opts.Once {
		err = unwatched(run.Mirror.View())
	}
	if err != nil {
		run.Close()
		return nil, err
	}
	if !settled {
		zerolog.Ctx(ctx).Warn().Stringer("timeout", opts.Timeout).Msg("not everything was ready within --timeout; showing what is known")
	}
	return &source.Source{Stream: run.Stream, At: opts.At, Partial: !settled, OneOff: true, Close: run.Close}, nil
}

// State returns the fleet as this process sees it now.
func (a *App) State() *report.State {
	state := (&source.Source{Stream: a.Stream}).Present(a.Mirror.View())
	state.Roster, state.StreamFill = new(a.Leases.Roster()), a.Mirror.Usage().Fill()
	state.StorageFault = a.Stream.Fault()
	return state
}

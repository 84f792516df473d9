// Package demo runs the real pipeline on a simulated fleet, breaks things in the
// fleet, and prints what the stream then says.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
	"github.com/rollcall/rollcall/internal/stream/embedded"
	"github.com/rollcall/rollcall/internal/text"
)

// Options configure the demo.
type Options struct {
	// Listen is the address of the page.
	Listen string
	// DataDir is kept afterwards. Empty means a temporary folder.
	DataDir string
}

// Run runs the demo until ctx ends or out fails.
func Run(ctx context.Context, out *printer.Printer, opts Options) error {
	dir, err := os.MkdirTemp("", "rollcall-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if opts.DataDir == "" {
		opts.DataDir = dir
	} else if embedded.HasData(opts.DataDir) {
		return fmt.Errorf("%s already holds a stream, which the demo would add its clusters to: name a new folder", opts.DataDir)
	}

	w := new(world)
	defer w.close()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := w.build(kubeconfig); err != nil {
		return fmt.Errorf("starting the simulators: %w", err)
	}
	// A new config, so that none of the user's settings leads off this machine.
	cfg := config.New()
	if err := cfg.Flags().Parse([]string{
		"--data-dir", opts.DataDir, "--listen", opts.Listen, "--member-name", "demo",
		"--kubeconfig", kubeconfig, "--all-contexts",
		"--probe-allow-cidr", kubelet.Loopback, "--proxy-port", strconv.Itoa(w.machines.ProxyPort),
		"--cloud", "gce", "--cloud-resync", "2s", "--gce-endpoint", w.cloudURL(), "--gce-project", project,
		"--beacon-namespace", beaconNamespace, "--beacon-token", "demo",
		"--allow-write", config.WriteHealthChecks,
	}); err != nil {
		return err
	}
	if err := cfg.Load(func(string) string { return "" }); err != nil {
		return err
	}
	cfg.Beacons.Simulated = w.network
	server, err := app.NewServer(ctx, cfg, nil)
	if err != nil {
		return err
	}
	defer server.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out.Program, out.DataDir = program(), opts.DataDir
	s := &story{out: out, stop: stop, world: w, server: server}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Run(ctx) })
	group.Go(func() error { return s.tell(ctx) })
	err = group.Wait()
	return cmp.Or(out.Err(), err)
}

// program returns what the user must type to run this binary.
func program() string {
	if strings.Contains(os.Args[0], "go-build") { // go run's own binary
		return "go run ."
	}
	return text.Shell(os.Args[0])
}

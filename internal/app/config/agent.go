package config

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
)

// CRI says where the container runtime is.
type CRI struct {
	// Endpoint is empty to search the usual places.
	Endpoint string
	Timeout  time.Duration
}

// Register implements [Group].
func (c *CRI) Register(flags *pflag.FlagSet) {
	flags.StringVar(&c.Endpoint, "cri-endpoint", "", "the container runtime's `socket`, as a path or a unix:// URL (default: those of k3s, CRI-O and containerd)")
	_ = flags.SetAnnotation("cri-endpoint", variablesKey, []string{"CONTAINER_RUNTIME_ENDPOINT"})
	flags.DurationVar(&c.Timeout, "cri-timeout", 5*time.Second, "how long the container runtime may take to list")
}

// Validate checks the ranges.
func (c *CRI) Validate() error {
	if c.Timeout < 100*time.Millisecond {
		return errors.New("--cri-timeout must be at least 100ms")
	}
	return nil
}

// Agent holds the settings of the node agent.
type Agent struct {
	// Node is empty for the host name.
	Node     string
	Interval time.Duration
}

// Register implements [Group].
func (a *Agent) Register(flags *pflag.FlagSet) {
	flags.StringVar(&a.Node, "node-name", "", "the `name` of the Node that an agent or a beacon runs on (default for an agent: the host name)")
	_ = flags.SetAnnotation("node-name", variablesKey, []string{"NODE_NAME"})
	flags.DurationVar(&a.Interval, "cri-interval", 2*time.Second, "how often the agent lists the container runtime")
}

// Validate checks the ranges.
func (a *Agent) Validate() error {
	if a.Interval < 100*time.Millisecond {
		return errors.New("--cri-interval must be at least 100ms")
	}
	return nil
}

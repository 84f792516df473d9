package config

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/pflag"
)

// Cloud says which clouds may be called.
type Cloud struct {
	Names  []string
	Resync time.Duration
}

// Register implements [Group].
func (c *Cloud) Register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.Names, "cloud", nil, "`clouds` that may be read: gce, aws, azure (default: none)")
	flags.DurationVar(&c.Resync, "cloud-resync", time.Minute, "how often a cloud is listed again")
	perCluster(flags, "cloud", "cloud-resync")
}

// Validate checks the choices.
func (c *Cloud) Validate() error {
	if c.Resync <= 0 {
		return errors.New("--cloud-resync must be above zero")
	}
	return oneOf("cloud", c.Names, "gce", "aws", "azure")
}

// Has reports whether a cloud may be called.
func (c *Cloud) Has(name string) bool { return slices.Contains(c.Names, name) }

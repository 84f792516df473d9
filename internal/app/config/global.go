package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/events"
)

// Global holds the settings that every command takes.
type Global struct {
	Config    string
	LogLevel  string
	LogFormat string
}

// Register implements [Group].
func (g *Global) Register(flags *pflag.FlagSet) {
	flags.StringVar(&g.Config, "config", "", "YAML `file` of settings, named as the flags are")
	flags.StringVar(&g.LogLevel, "log-level", "", "debug, info, warn or error (default: info for run, agent and beacon, else warn)")
	flags.StringVar(&g.LogFormat, "log-format", "auto", "text, json, or auto: text on a terminal")
}

// Validate checks the choices.
func (g *Global) Validate() error {
	if g.LogLevel != "" {
		if err := oneOf("log-level", []string{g.LogLevel}, "debug", "info", "warn", "error"); err != nil {
			return err
		}
	}
	return oneOf("log-format", []string{g.LogFormat}, "auto", "text", "json")
}

// Scope says which clusters a command is about.
type Scope struct {
	// Clusters is empty for all.
	Clusters []string
}

// Register implements [Group].
func (s *Scope) Register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.Clusters, "cluster", nil, "only the cluster of this `name` (repeatable)")
}

// Validate checks the names.
func (s *Scope) Validate() error {
	for _, cluster := range s.Clusters {
		if err := (events.Ref{Cluster: cluster, Kind: events.KindCluster, Name: events.Self}).Validate(); err != nil {
			return fmt.Errorf("--cluster: %w", err)
		}
	}
	return nil
}

// oneOf checks that each of a flag's values is among the choices.
func oneOf(flag string, values []string, choices ...string) error {
	for _, value := range values {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("--%s: %q is not one of %s", flag, value, strings.Join(choices, ", "))
		}
	}
	return nil
}

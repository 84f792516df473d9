// Package config holds rollcall's settings. Each is declared once, as a flag,
// and can also come from a ROLLCALL_* variable or from the --config file.
package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/spf13/pflag"
)

// Settings are all settings, in groups. Each field is a [Group].
type Settings struct {
	Global Global
	Scope  Scope
	Labels Labels
	Kube   Kube
	NATS   NATS
	Stream Stream
	Serve  Serve
	CRI    CRI
	Agent  Agent
	Beacon Beacon
	API    API

	Cloud  Cloud
	Writes Writes
	GCE    GCE
	Checks Checks
	Groups Groups
	AWS    AWS
	Azure  Azure

	Probe      Probe
	Beacons    Beacons
	Capability Capability
	Discover   Discover
	Rancher    Rancher
	Notify     Notify
	Windows    Windows
}

// Group is a set of settings that commands take together. If it has a method
// Validate() error, that is called once all values are in.
type Group interface {
	// Register declares the group's flags, bound to its fields.
	Register(*pflag.FlagSet)
}

// Config is the settings of one process.
type Config struct {
	Settings

	groups   []Group
	sets     map[Group]*pflag.FlagSet
	all      *pflag.FlagSet
	clusters map[string]*Config
}

// New returns the default settings.
func New() *Config {
	c := &Config{sets: map[Group]*pflag.FlagSet{}, all: newFlagSet()}
	for _, field := range reflect.ValueOf(&c.Settings).Elem().Fields() {
		group := field.Addr().Interface().(Group)
		c.groups, c.sets[group] = append(c.groups, group), newFlagSet()
		group.Register(c.sets[group])
		c.all.AddFlagSet(c.sets[group])
	}
	return c
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

// Flags returns the flags of some of c's groups, such as &c.NATS, or of all.
func (c *Config) Flags(groups ...Group) *pflag.FlagSet {
	if len(groups) == 0 {
		return c.all
	}
	flags := newFlagSet()
	for _, group := range groups {
		flags.AddFlagSet(c.sets[group])
	}
	return flags
}

// Load fills in what no flag has set: from the environment, then from the
// config file. It then validates all settings.
func (c *Config) Load(getenv func(string) string) error {
	var errs []error
	c.all.VisitAll(func(flag *pflag.Flag) {
		for _, name := range Variables(flag) {
			// Who names a data folder means it, whatever was exported for the nats CLI.
			if name == "NATS_URL" && c.NATS.DataDir != "" {
				continue
			}
			if value := getenv(name); value != "" && !flag.Changed {
				if err := set(flag, value); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", name, err))
				}
			}
		}
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if c.Global.Config != "" {
		if err := c.loadFile(c.Global.Config); err != nil {
			return err
		}
	}
	return c.validate()
}

func set(flag *pflag.Flag, value string) error {
	flag.Changed = true
	return flag.Value.Set(value)
}

func (c *Config) validate() error {
	for _, group := range c.groups {
		if v, ok := group.(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return err
			}
		}
	}
	return nil
}

// For returns the settings that hold for a cluster: c's, but for those that the
// config file gives under clusters.<name>.
func (c *Config) For(cluster string) *Config {
	if own, ok := c.clusters[cluster]; ok {
		return own
	}
	return c
}

// Clusters returns the settings of each cluster that has some of its own.
func (c *Config) Clusters() map[string]*Config { return c.clusters }

const (
	perClusterKey = "rollcall.dev/per-cluster"
	variablesKey  = "rollcall.dev/variables"
)

// perCluster lets the config file set these flags for a single cluster. Read
// them through [Config.For].
func perCluster(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, perClusterKey, nil)
	}
}

// PerCluster reports whether a flag can be set for a single cluster.
func PerCluster(flag *pflag.Flag) bool {
	_, ok := flag.Annotations[perClusterKey]
	return ok
}

// Variables returns the environment variables that set a flag, strongest first.
func Variables(flag *pflag.Flag) []string {
	own := "ROLLCALL_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
	return append([]string{own}, flag.Annotations[variablesKey]...)
}

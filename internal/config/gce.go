package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/cloud/call"
)

// GCE says how Compute Engine is reached.
type GCE struct {
	Project        string
	NetworkProject string
	Endpoint       string
	Impersonate    string
	PerSecond      float64
}

// Register implements [Group].
func (g *GCE) Register(flags *pflag.FlagSet) {
	flags.StringVar(&g.Project, "gce-project", "", "the cluster's `project`; writing needs it (default: from the nodes' provider IDs)")
	flags.StringVar(&g.NetworkProject, "gce-network-project", "", "the Shared VPC host `project`, which holds the firewall rules")
	flags.StringVar(&g.Impersonate, "gce-impersonate", "", "service account `email` to act as (default: the Application Default Credentials)")
	flags.StringVar(&g.Endpoint, "gce-endpoint", "", "`URL` of the Compute API, up to /compute/v1/; a loopback one is sent no credentials")
	flags.Float64Var(&g.PerSecond, "gce-qps", 20, "most requests a second from this process to each project")
	perCluster(flags, "gce-project", "gce-network-project", "gce-impersonate", "gce-endpoint")
}

// projectID also admits a project's number, and the old form domain:project.
var projectID = regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]*$`)

// Validate checks the choices.
func (g *GCE) Validate() error {
	switch {
	case g.Project != "" && !projectID.MatchString(g.Project):
		return fmt.Errorf("--gce-project %q is not a project ID", g.Project)
	case g.NetworkProject != "" && !projectID.MatchString(g.NetworkProject):
		return fmt.Errorf("--gce-network-project %q is not a project ID", g.NetworkProject)
	case g.Impersonate != "" && !strings.Contains(g.Impersonate, "@"):
		return fmt.Errorf("--gce-impersonate %q is not a service account's email address", g.Impersonate)
	case !(g.PerSecond > 0):
		return errors.New("--gce-qps must be above zero")
	case g.Endpoint == "":
		return nil
	}
	u, err := url.Parse(g.Endpoint)
	switch {
	case err != nil || u.Host == "" || u.User != nil || !strings.HasSuffix(strings.TrimSuffix(g.Endpoint, "/"), "/compute/v1"):
		return errors.New("--gce-endpoint must be a URL such as https://compute.googleapis.com/compute/v1/")
	case u.Scheme != "https" && (u.Scheme != "http" || !call.IsLoopback(g.Endpoint)):
		return errors.New("--gce-endpoint must use https unless it is on loopback, since it is sent credentials")
	}
	return nil
}

// Checks holds the settings of the healthcheck role.
type Checks struct {
	Adopt      []string
	Namespaces []string
	// ProberRanges is filled in by Validate.
	ProberRanges []netip.Prefix

	ranges []string
}

// Register implements [Group].
func (c *Checks) Register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.Adopt, "adopt", nil, "`name` of an existing health check that whoever asks for it may take over (repeatable)")
	flags.StringSliceVar(&c.Namespaces, "check-namespace", nil, "`namespace` whose Services may ask for health checks (repeatable; default: all)")
	flags.StringSliceVar(&c.ranges, "gce-prober-range", nil, "`CIDR` that Google's probers use, in place of the usual ones of its address family (repeatable)")
	perCluster(flags, "adopt", "check-namespace", "gce-prober-range")
}

// Validate checks the choices.
func (c *Checks) Validate() error {
	for _, name := range c.Adopt {
		if name == "" || strings.ContainsAny(name, "/* ") {
			return fmt.Errorf("--adopt %q must be one health check's name, as the cloud has it", name)
		}
	}
	c.ProberRanges = nil
	for _, text := range c.ranges {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return fmt.Errorf("--gce-prober-range %q is not a CIDR, such as 35.191.0.0/16", text)
		}
		c.ProberRanges = append(c.ProberRanges, prefix.Masked())
	}
	return nil
}

package healthcheck

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	"github.com/rollcall/rollcall/events"
)

// Cloud is what the worker needs of Compute Engine. api is v1, beta or alpha.
// A write returns when it has taken effect or failed.
type Cloud interface {
	// Checks lists one collection in every scope, but for those it could not reach.
	Checks(ctx context.Context, project, api, collection string) (checks []Check, unreachable []string, err error)
	// Check reads one check.
	Check(ctx context.Context, project, api string, id ID) (Check, error)
	// Create makes a check and returns its self-link.
	Create(ctx context.Context, project, api string, id ID, values events.CheckValues) (string, error)
	// Update gives a check new values and keeps the rest of current.Document.
	Update(ctx context.Context, project, api string, current Check, values events.CheckValues) error
	// Delete removes a check.
	Delete(ctx context.Context, project, api string, id ID) error

	// Balancers lists target pools and backend services. If some may be missing,
	// it returns an error beside the rest.
	Balancers(ctx context.Context, project string) ([]Balancer, error)
	// Members returns links to a target pool's instances, or to a backend service's groups.
	Members(ctx context.Context, project string, balancer ID) ([]string, error)
	// Health returns what Google's probers think of the backends in one of a
	// balancer's members, each by the name of its machine.
	Health(ctx context.Context, project string, balancer ID, member string) (healthy, unhealthy []string, err error)
	// Firewalls lists the enabled and disabled rules for incoming traffic.
	Firewalls(ctx context.Context, project string) ([]Rule, error)
	// Target returns what firewall rules know a machine by.
	Target(ctx context.Context, project, zone, instance string) (Target, error)
}

// Errors of a [Cloud], for errors.Is. Any other may pass by itself.
var (
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("already exists")
	ErrInUse    = errors.New("in use")
	ErrRejected = errors.New("rejected as invalid")
	ErrDenied   = errors.New("permission denied")
	ErrQuota    = errors.New("quota exceeded")
)

// Collections, and the scope of whatever has no region.
const (
	HealthChecks      = "healthChecks"
	HTTPHealthChecks  = "httpHealthChecks"
	HTTPSHealthChecks = "httpsHealthChecks"
	TargetPools       = "targetPools"
	BackendServices   = "backendServices"

	Global = "global"
)

const (
	apiV1    = "v1"
	apiBeta  = "beta"
	apiAlpha = "alpha"
)

// ID names a resource within a project. A name alone does not: one name can
// exist in several collections and scopes.
type ID struct {
	Collection string
	// Scope is [Global] or a region.
	Scope string
	Name  string
}

// String returns collection/scope/name, which is the name of a check's result.
func (id ID) String() string { return id.Collection + "/" + id.Scope + "/" + id.Name }

func parseID(s string) (ID, bool) {
	parts := strings.Split(s, "/")
	if len(parts) != 3 {
		return ID{}, false
	}
	return ID{parts[0], parts[1], parts[2]}, true
}

// Check is a health check as the cloud holds it.
type Check struct {
	ID
	Values   events.CheckValues
	SelfLink string
	// Document is the whole resource. Only [Cloud.Check] needs to set it.
	Document json.RawMessage
}

// Balancer is a target pool or a backend service.
type Balancer struct {
	ID
	Checks []ID
}

// Target is a set of machines, as a firewall rule sees them.
type Target struct {
	// Network is a path: projects/P/global/networks/N.
	Network         string
	Tags            []string
	ServiceAccounts []string
}

// Rule is a firewall rule for incoming traffic. With neither tags nor service
// accounts, it applies to the whole of its network.
type Rule struct {
	Target
	Name     string
	Priority int
	Deny     bool
	Disabled bool
	// Sources are the addresses that it matches.
	Sources []netip.Prefix
	// Destinations narrow it to some addresses. Empty means all.
	Destinations []netip.Prefix
	// Traffic is what it matches, as gcloud writes it: all, tcp, tcp:80, tcp:80-90.
	Traffic []string
}

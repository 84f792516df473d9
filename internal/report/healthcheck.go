package report

import (
	"cmp"
	"path"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// HealthCheck is a GCE health check. Its name is the check's in the cloud.
type HealthCheck struct {
	// Cluster and Stale are as in [Meta].
	Cluster string `json:"cluster"`
	Stale   *Stale `json:"stale,omitempty"`
	// ID is the name of its event: collection/scope/name.
	ID string `json:"id"`
	events.HealthCheck
	// Services and Reason stand here so that they show even when empty.
	Services []string `json:"services"`
	Reason   string   `json:"reason"`
	// LastState is what State was before it went stale.
	LastState events.CheckState `json:"lastState,omitempty"`
}

// Metadata implements [Item].
func (h HealthCheck) Metadata() Meta {
	return Meta{Cluster: h.Cluster, Name: h.Name, Stale: h.Stale, id: h.ID}
}

func healthCheckKind() Kind {
	return Kind{
		Plural: "healthchecks", Singular: "healthcheck", Aliases: []string{"hc", "check", "checks"}, Event: events.KindHealthCheck,
		Reads: []events.Kind{events.KindHealthCheck, events.KindSync},
		lister: spec[HealthCheck]{
			items: (*scope).healthChecks,
			names: func(h HealthCheck) []string { return h.Services },
			filters: []filter[HealthCheck]{
				by("state", func(h HealthCheck) events.CheckState { return h.State }, events.CheckInSync, events.CheckDrifted,
					events.CheckMissing, events.CheckOrphaned, events.CheckConflict, events.CheckInvalid, events.CheckUnknown),
				by("owner", func(h HealthCheck) events.CheckOwner { return h.Owner },
					events.OwnerRollcall, events.OwnerCloudController, events.OwnerIngressGCE, events.OwnerForeign),
				by("reason", func(h HealthCheck) string { return h.Reason }),
			},
			columns: []column[HealthCheck]{
				nameCol[HealthCheck](),
				col("SCOPE", func(h HealthCheck) Cell { return textCell(h.Scope) }),
				col("OWNER", func(h HealthCheck) Cell { return textCell(h.Owner) }),
				col("STATE", func(h HealthCheck) Cell { return lastKnown(h.State, h.LastState) }),
				col("REASON", func(h HealthCheck) Cell { return textCell(h.Reason) }),
				col("SERVICES", func(h HealthCheck) Cell { return shortList(h.Services, 3) }),
				wideCol("COLLECTION", func(h HealthCheck) Cell { return textCell(h.Collection) }),
				wideCol("MESSAGE", func(h HealthCheck) Cell { return textCell(h.Message) }),
			},
		},
	}
}

// healthChecks returns all of the cluster's health checks.
func (c *scope) healthChecks(string) []HealthCheck {
	objects := workers.List[events.HealthCheck](c)
	checks := make([]HealthCheck, 0, len(objects))
	for _, object := range objects {
		value := valueOf(object)
		value.Name = cmp.Or(value.Name, path.Base(object.Name))
		h := HealthCheck{
			Cluster: c.Name, ID: object.Name, HealthCheck: value,
			Services: append([]string{}, value.Services...), Reason: value.Reason,
		}
		h.Stale = staleResult(c, object, roleHealthCheck, events.KindService)
		if h.Stale != nil {
			h.LastState = h.State
			h.State, h.Reason, h.Message = events.CheckUnknown, h.Stale.Reason, h.Stale.Message
		}
		checks = append(checks, h)
	}
	return checks
}

package app

import "context"

// role is a row of the table of roles.
type role struct {
	name  string
	build func(*App, context.Context) (component, error)
	// computes says that it turns events into results, and so runs in a one-off run too.
	computes bool
}

func roles() []role {
	return []role{
		{name: "watch", build: (*App).watch},
		{name: "nodeprobe", build: (*App).nodeProbe, computes: true},
		{name: "network", build: (*App).network},
		{name: "capability", build: (*App).capability, computes: true},
		{name: "healthcheck", build: (*App).healthCheck, computes: true},
		{name: "balancer", build: (*App).balancer, computes: true},
		{name: "instancegroup", build: (*App).instanceGroup, computes: true},
		{name: "triage", build: (*App).triage, computes: true},
		{name: "notify", build: (*App).notify},
		{name: "api", build: (*App).api},
	}
}

// ComputingRoles returns the roles that turn events into results.
func ComputingRoles() []string {
	var names []string
	for _, role := range roles() {
		if role.computes {
			names = append(names, role.name)
		}
	}
	return names
}

package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/doctor"
	"github.com/rollcall/rollcall/internal/notify"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
)

func checkNotify(ctx context.Context, checks *doctor.Checks, cfg *config.Config) {
	options, err := NotifyOptions(cfg, nil)
	if err != nil {
		checks.Add("notifications", doctor.Failed, "Correct that setting.", "%v", err)
		return
	}
	if len(options.Destinations) > 0 {
		checks.Add("notifications", doctor.OK, "", "%v are set; nothing was sent, which rollcall notify test would do", options.Destinations)
	}
	if len(options.Routes) == 0 {
		return
	}
	for _, d := range cfg.Notify.Destinations {
		if !slices.ContainsFunc(options.Routes, func(r notify.Route) bool { return slices.Contains(r.To, d.Name) }) {
			checks.Add("routes", doctor.Warning, "Name it in a route, or remove it.", "no route leads to destination %q (line %d)", d.Name, d.Line)
		}
	}

	checkRouteReach(checks, options.Routes)
	for _, route := range options.Routes {
		checkRouteReasons(checks, route)
	}

	const fix = "End the routes with one that has no match, as in - {to: [rest]}. With to: [] it drops the rest on purpose."
	if slices.ContainsFunc(options.Routes, func(r notify.Route) bool { return r.Match.Empty() }) {
		checks.Add("routes", doctor.OK, "", "every incident matches a route")
		return
	}
	switch unrouted, err := unroutedIncidents(ctx, cfg, options.Routing); {
	case err != nil:
		checks.Add("routes", doctor.Warning, fix, "an incident may match no route, and the stream cannot be read to count those that did")
	case len(unrouted) > 0:
		checks.Add("routes", doctor.Warning, fix, "%s matched no route: %s", text.Count(len(unrouted), "incident"), text.Some(unrouted, 3))
	default:
		checks.Add("routes", doctor.OK, "", "no route takes everything, but each incident of the last week has matched one")
	}
}

// checkRouteReach warns of the routes that nothing will take.
func checkRouteReach(checks *doctor.Checks, routes []notify.Route) {
	last := slices.IndexFunc(routes, func(r notify.Route) bool { return r.Match.Empty() && !r.Continue })
	if last < 0 {
		return
	}
	for _, route := range routes[last+1:] {
		checks.Add("routes", doctor.Warning, "Move the route that has no match to the end, or give it continue: true.",
			"the route at line %d is never reached, since the one at line %d takes everything", route.Line, routes[last].Line)
	}
}

// checkRouteReasons warns of a reason that is misspelled. Unlike a silence, a
// selector minds the case.
func checkRouteReasons(checks *doctor.Checks, route notify.Route) {
	known := reasons.All()
	terms, _ := route.Match.Requirements()
	for _, term := range terms {
		for _, value := range term.ValuesUnsorted() {
			if term.Key() == "reason" && !slices.Contains(known, value) {
				checks.Add("routes", doctor.Warning, "Correct the reason, unless a worker of your own gives it.",
					"the route at line %d names the unknown reason %q%s", route.Line, value, text.DidYouMean(value, known))
			}
		}
	}
}

// unroutedIncidents names the recent incidents that match no route.
func unroutedIncidents(ctx context.Context, cfg *config.Config, routing notify.Routing) ([]string, error) {
	conn, err := Connect(ctx, cfg, Read)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	v, err := conn.Snapshot(ctx, stream.Scope{Clusters: cfg.Scope.Clusters, Kinds: []events.Kind{events.KindIncident, events.KindClusterConfig}})
	if err != nil {
		return nil, err
	}
	if err := addClosedIncidents(ctx, conn.Stream, cfg.Scope.Clusters, v); err != nil {
		return nil, err
	}
	var names []string
	for _, record := range routing.Unrouted(v, append(v.Clusters(), events.Fleet)) {
		names = append(names, fmt.Sprintf("%s in %s", record.Name, record.Cluster))
	}
	return names, nil
}

// addClosedIncidents adds to a view the recent incidents that are only in the archive.
func addClosedIncidents(ctx context.Context, s *stream.Stream, clusters []string, v *view.View) error {
	closed, err := archive.Archive{Stream: s}.Incidents(ctx, report.Query{Clusters: clusters, Since: time.Now().Add(-report.RecentIncidents)})
	if err != nil {
		return err
	}
	for cluster, incidents := range closed {
		for id, incident := range incidents {
			event := events.Changed("rollcall/doctor", cluster, id, incident)
			body, err := event.MarshalJSON()
			if err != nil {
				return err
			}
			v.Apply(events.NewRecord(event.Subject(), 0, incident.Closed, body))
		}
	}
	return nil
}

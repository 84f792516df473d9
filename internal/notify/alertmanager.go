package notify

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/text"
)

const (
	alertsPath = "/api/v2/alerts"
	// alertLife is how long an alert fires unless it is sent again. It outlasts
	// a restart of rollcall, and ends the alerts of one that is gone.
	alertLife = 5 * time.Minute
	// maxDescription is as long as triage lets any text of a finding be.
	maxDescription = 4 << 10
	// clockMargin is how far in the past an alert is said to have ended. Alertmanager
	// ignores an end that its own clock has yet to reach, if it knows a later one.
	clockMargin = time.Minute
)

// Alertmanager returns a destination for the Alertmanager at a base URL.
func Alertmanager(url string) (Destination, error) {
	d, err := newDestination("alertmanager", url)
	if err != nil {
		return d, err
	}
	if !strings.HasSuffix(d.url.Path, alertsPath) {
		d.url = d.url.JoinPath(alertsPath)
	}
	d.format = func(n notice, now time.Time) []request {
		alerts := []alert{alertOf(n, n.firing(), now)}
		// Labels are an alert's identity, so a new severity is a new alert.
		if n.before != nil && n.before.Finding.Severity != n.Finding.Severity {
			alerts = append(alerts, alertOf(*n.before, false, now))
		}
		return []request{jsonRequest(alerts)}
	}
	d.repeat = func(open []notice, now time.Time) request {
		alerts := make([]alert, len(open))
		for i, n := range open {
			alerts[i] = alertOf(n, true, now)
		}
		return jsonRequest(alerts)
	}
	return d, nil
}

type alert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func alertOf(n notice, firing bool, now time.Time) alert {
	a := alert{
		Labels: alertLabels(n),
		Annotations: map[string]string{
			"summary": n.summary(), "description": text.Excerpt(n.Finding.Message, maxDescription), "first_step": n.firstStep(),
			"incident": n.Finding.Incident, "pool": text.Excerpt(n.Pool, maxName), "zone": text.Excerpt(n.Zone, maxName),
			"impact": text.Excerpt(n.Impact, maxDescription),
		},
		StartsAt: n.since(), EndsAt: now.Add(alertLife), GeneratorURL: n.link,
	}
	latestStart := now
	if !firing {
		a.EndsAt, a.Annotations["ended"] = now.Add(-clockMargin), string(n.Transition)
		latestStart = a.EndsAt // Alertmanager refuses an alert that ends before it starts
	}
	if a.StartsAt.After(latestStart) {
		a.StartsAt = latestStart
	}
	if n.Transition == resolved {
		a.Annotations["lasted"] = text.Duration(n.lasted())
	}
	maps.DeleteFunc(a.Annotations, func(_, value string) bool { return value == "" })
	return a
}

// notInLabelName matches what Prometheus does not allow in a label's name.
var notInLabelName = regexp.MustCompile(`^[0-9]|\W`)

// alertLabels returns an alert's identity. The cluster's labels are there for
// Alertmanager's own routes, and hide none of the others.
func alertLabels(n notice) map[string]string {
	labels := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		if key != "" && n.Labels[key] != "" {
			labels[notInLabelName.ReplaceAllString(key, "_")] = n.Labels[key]
		}
	}
	f := n.Finding
	maps.Copy(labels, map[string]string{
		"alertname": f.Reason, "severity": string(f.Severity), "cluster": n.Cluster,
		"kind": string(f.Kind), "name": f.Name, "source": "rollcall",
	})
	if n.test {
		labels["test"] = "true"
	}
	// Alertmanager's templates put labels into chat messages as they are.
	for key, value := range labels {
		labels[key] = text.Excerpt(value, maxDescription)
	}
	return labels
}

package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/notify"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/freshness"
)

// ErrNoDestination says that the settings name nobody to notify.
var ErrNoDestination = errors.New("the notify role needs --notify-webhook, --notify-slack or --notify-alertmanager, or destinations in the config file")

func (a *App) notify(ctx context.Context) (component, error) {
	options, err := NotifyOptions(a.Config, func() error { return upstreamFault(a.State()) })
	if err != nil {
		return component{}, err
	}
	if len(options.Destinations) == 0 && options.Heartbeat == nil {
		if a.everything {
			return component{}, nil
		}
		return component{}, ErrNoDestination
	}
	if slices.ContainsFunc(a.Config.Notify.All(), func(d config.Destination) bool { return d.Type == config.Webhook && d.Secret == "" }) {
		zerolog.Ctx(ctx).Warn().Msg("webhook requests are not signed; set --notify-webhook-secret")
	}
	options.Unstorable = func() *events.OpenFinding {
		if a.Stream.Fault() == nil {
			return nil
		}
		return a.State().Unstorable()
	}
	notifier := notify.New(a.Mirror, options)
	a.Metrics.MustRegister(notifier.Collectors()...)
	return component{
		run:   func(ctx context.Context) error { return notifier.Run(ctx, a.Leases) },
		kinds: options.Kinds(),
	}, nil
}

// NotifyOptions reads the notify role's settings and the files that they name.
// upstream is for [notify.NewHeartbeat], and may be nil if the role will not run.
func NotifyOptions(cfg *config.Config, upstream func() error) (notify.Options, error) {
	settings := cfg.Notify
	options := notify.Options{
		Routing: notify.Routing{
			MinSeverity: events.Severity(settings.MinSeverity),
			Wait:        func(cluster string) time.Duration { return cfg.For(cluster).Notify.After },
		},
		ExternalURL: settings.ExternalURL, Clusters: cfg.Scope.Clusters, Round: settings.Resend,
		Member: cfg.Serve.Member, LeaseTTL: cfg.Serve.LeaseTTL,
	}
	for _, route := range settings.Routes {
		options.Routes = append(options.Routes, notify.Route(route))
	}
	for _, given := range settings.All() {
		opened, err := openDestination(given)
		if err != nil && given.Name == "" {
			return options, fmt.Errorf("--notify-%s: %w", given.Type, err)
		}
		if err != nil {
			return options, fmt.Errorf("%s: line %d: destination %q: %w", cfg.Global.Config, given.Line, given.Name, err)
		}
		for _, d := range opened {
			d.Name = given.Name
			options.Destinations = append(options.Destinations, d)
		}
	}
	url, err := secretOrFile(settings.HeartbeatURL)
	if err == nil && url != "" {
		options.Heartbeat, err = notify.NewHeartbeat(url, upstream)
	}
	if err != nil {
		return options, fmt.Errorf("--heartbeat-url: %w", err)
	}
	return options, nil
}

func openDestination(given config.Destination) ([]notify.Destination, error) {
	target, targetErr := secretOrFile(given.Target)
	url, urlErr := secretOrFile(given.URL)
	secret, err := secretOrFile(given.Secret)
	if err != nil {
		err = fmt.Errorf("the signing secret: %w", err)
	}
	if err = cmp.Or(targetErr, urlErr, err); err != nil {
		return nil, err
	}
	var d notify.Destination
	switch given.Type {
	case config.PagerDuty:
		return notify.PagerDuty(target, url, given.Changes)
	case config.Slack:
		d, err = notify.Slack(target)
	case config.Teams:
		d, err = notify.Teams(target)
	case config.Webhook:
		d, err = notify.Webhook(target, secret)
	case config.Alertmanager:
		d, err = notify.Alertmanager(target)
	}
	return []notify.Destination{d}, err
}

// secretOrFile returns value, or for @FILE, what the file holds.
func secretOrFile(value string) (string, error) {
	path, isFile := strings.CutPrefix(value, "@")
	if !isFile {
		return value, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	switch {
	case secret == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsRune(secret, 0):
		return "", fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	}
	return secret, nil
}

// upstreamFault says why trouble would not come as far as an incident, or returns
// nil. One cluster that cannot be seen is no such fault while another can: it gets
// a notice of its own.
func upstreamFault(state *report.State) error {
	if err := criticalIn(state.Pipeline(events.Fleet)); err != nil {
		return err
	}
	var faults []error
	clusters := state.View.Clusters(events.KindSync, events.KindCluster)
	for _, cluster := range clusters {
		if !state.Roster.Fresh("triage", cluster, "") {
			return fmt.Errorf("no triage worker serves cluster %s", cluster)
		}
		listing := freshness.Of(state.View.Cluster(cluster), events.KindNode, state.Roster.Fresh(roster.RoleWatch, cluster, ""))
		if listing.State == freshness.Stale && listing.Cause != freshness.Refused {
			faults = append(faults, fmt.Errorf("cluster %s: %w", cluster, listing.Err()))
		} else if err := criticalIn(state.Pipeline(cluster)); err != nil {
			faults = append(faults, fmt.Errorf("cluster %s: %w", cluster, err))
		}
	}
	switch {
	case len(clusters) == 0:
		return errors.New("the stream holds no cluster")
	case len(faults) == len(clusters):
		return faults[0]
	}
	return nil
}

func criticalIn(findings []events.Finding) error {
	for _, f := range findings {
		if f.Severity == events.SeverityCritical {
			return errors.New(f.Message)
		}
	}
	return nil
}

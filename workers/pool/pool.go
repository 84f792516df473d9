// Package pool runs a worker of your own as a member of its pool. Start as many
// processes as you like: they share the clusters by leases, recover by replaying
// the stream, and retry what fails. Their results and findings show in rollcall
// get, events and status.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// Options say where the stream is and what the member serves. Each NATS setting
// that is empty is read from the variable named beside it, or from the same
// name with ROLLCALL_ before it.
type Options struct {
	// URL holds the NATS servers' URLs (NATS_URL). For an embedded server, it is
	// in the file nats.url of rollcall's data folder.
	URL string
	// Creds and NKey are the paths of a credentials file (NATS_CREDS) and of an
	// NKey seed (NATS_NKEY).
	Creds, NKey string
	// CA, Cert and Key are the paths of PEM files (NATS_CA, NATS_CERT, NATS_KEY).
	CA, Cert, Key string
	// InboxPrefix begins the subjects of replies (NATS_INBOX_PREFIX).
	InboxPrefix string

	// Name is the member's name in rollcall get workers. Empty means the host
	// name and process id.
	Name string
	// Clusters are the only clusters to serve. They stay reserved for members
	// that name them. Empty means all.
	Clusters []string
	// LeaseTTL is how long the member may be silent before others take its work,
	// from 1 s to a minute. Zero means 5 s.
	LeaseTTL time.Duration
	// MaxWrites is each cluster's budget of outside writes a minute. Zero means 60.
	MaxWrites int
}

// Run works until ctx ends, hands its leases over, and returns nil. It returns
// an error only if it cannot start: later outages of NATS are waited out. It
// logs to ctx's zerolog logger, if there is one.
func Run(ctx context.Context, role workers.Role, opts Options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	where := opts.stream()
	if where.URL == "" {
		return errors.New("no NATS server is named: set NATS_URL")
	}
	where.AllDeletes = true // for [workers.View.Deleted]
	s, err := stream.Connect(ctx, where)
	if err != nil {
		return err
	}
	defer s.Close()
	// Creating the stream is left to rollcall, which knows its size and replicas.
	if _, err := s.Usage(ctx); err != nil {
		return err
	}

	mirror := s.Mirror(stream.Scope{Clusters: opts.Clusters, Kinds: member.Kinds(role)})
	mirror.OnDemand(stream.Demand{Alone: func(ctx context.Context) bool { return lease.Vacant(ctx, s, role.Name) }})
	table := lease.NewTable(s, opts.Clusters)
	m, err := member.New(role, mirror, table, member.Options{
		Name: opts.Name, Clusters: opts.Clusters, LeaseTTL: opts.LeaseTTL,
		MaxWrites: func(string) int { return cmp.Or(opts.MaxWrites, 60) },
	})
	if err != nil {
		return err
	}
	// The mirror outlasts the member, which needs it to record how a write ended.
	reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return mirror.Run(reading) })
	group.Go(func() error { return table.Run(reading) })
	group.Go(func() error {
		defer stopReading()
		return m.Run(working)
	})
	return group.Wait()
}

func (o Options) validate() error {
	for _, cluster := range o.Clusters {
		if err := (events.Ref{Cluster: cluster, Kind: events.KindCluster, Name: events.Self}).Validate(); err != nil {
			return err
		}
	}
	switch {
	case o.LeaseTTL != 0 && (o.LeaseTTL < time.Second || o.LeaseTTL > time.Minute):
		return fmt.Errorf("LeaseTTL is %s; it must be from 1s to 1m", o.LeaseTTL)
	case o.MaxWrites < 0:
		return errors.New("MaxWrites is negative")
	}
	return nil
}

func (o Options) stream() stream.Options {
	or := func(value, name string) string {
		return cmp.Or(value, os.Getenv("ROLLCALL_NATS_"+name), os.Getenv("NATS_"+name))
	}
	return stream.Options{
		URL: or(o.URL, "URL"), Creds: or(o.Creds, "CREDS"), NKey: or(o.NKey, "NKEY"),
		Token: or("", "TOKEN"), User: or("", "USER"), Password: or("", "PASSWORD"),
		CA: or(o.CA, "CA"), Cert: or(o.Cert, "CERT"), Key: or(o.Key, "KEY"),
		InboxPrefix: or(o.InboxPrefix, "INBOX_PREFIX"),
		PutBack:     true,
	}
}

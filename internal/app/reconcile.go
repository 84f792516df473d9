package app

import (
	"context"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Reconcile has the owner of an object reconcile it now. state holds the object.
func Reconcile(ctx context.Context, s *stream.Stream, state *view.View, ref events.Ref) (control.Reply, error) {
	request := control.Request{Op: control.OpReconcile, Key: workers.Key{Kind: ref.Kind, Name: ref.Name}}
	role := ownerOf(ref.Kind)
	switch record := state.Get(ref); {
	case record == nil:
	case ref.Kind == events.KindFailure:
		if failure := workers.Decode[events.Failure](record).Value; failure != nil {
			role, request = failure.Role, control.Request{Op: control.OpRetry, Key: member.FailedKey(*failure)}
		}
	case role == "":
		role = writerOf(record)
	}
	if role == "" {
		return control.Reply{}, fmt.Errorf("no worker reconciles %s", ref)
	}
	return control.Send(ctx, s, ref.Cluster, role, request)
}

// ownerOf returns the built-in role that reconciles objects of a kind, if any.
func ownerOf(kind events.Kind) string {
	return map[events.Kind]string{
		events.KindNode:    "nodeprobe",
		events.KindCluster: "capability", events.KindCapabilities: "capability",
		events.KindService: "healthcheck", events.KindCheckSpec: "healthcheck", events.KindHealthCheck: "healthcheck",
		events.KindBalancer: "balancer", events.KindReach: "network",
		events.KindGroup: "instancegroup", events.KindInstance: "instancegroup",
	}[kind]
}

// writerOf returns the role whose result a record is, if any.
func writerOf(record *events.Record) string {
	if role, ok := strings.CutPrefix(record.Source(), member.SourcePrefix); ok {
		return role
	}
	return ""
}

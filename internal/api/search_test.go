package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func TestSearch(t *testing.T) {
	f := serve(t)
	f.put(time.Hour, "prod", "db-1", events.Node{Addresses: []events.Address{{Type: "InternalIP", Address: "127.0.0.7"}}})
	f.put(time.Hour, "prod", "db-10", events.Node{})
	f.put(time.Hour, "dev", "db-10", events.Node{})
	f.put(time.Hour, "prod", "node/exporter", events.Service{})
	f.put(time.Hour, "prod", "old-1", events.Node{})
	gone := events.Deleted("test", events.Ref{Cluster: "prod", Kind: events.KindNode, Name: "old-1"})
	gone.Time = time.Now().Add(-time.Minute).UTC()
	streamtest.Publish(t, f.stream, gone)
	f.put(time.Hour, "prod", "i1", events.Incident{Reason: "DiskPressure", Severity: events.SeverityWarning, Nodes: []string{"old-1"}})
	f.mirror.View().ForgetDeletes(time.Now().Add(time.Hour))

	// An exact match is marked with =, and one that is gone with its time's being right.
	for typed, want := range map[string]string{
		"db-1":                    "=prod/node/db-1 dev/node/db-10 prod/node/db-10",
		" `DB-10`,\u200b\n":       "=dev/node/db-10 =prod/node/db-10",
		"node/db-10 dev":          "=dev/node/db-10",
		"db-10  Ready  <none> 3d": "=dev/node/db-10 =prod/node/db-10",
		"127.0.0.7":               "=prod/node/db-1",
		"svc shop/web":            "=prod/service/shop/web",
		"node/exporter":           "=prod/service/node/exporter",
		"old-1":                   "=prod/node/old-1(gone) prod/incident/i1",
		"diskpressure":            "prod/incident/i1",
		"prod":                    "=prod/cluster/prod",
		"nothing":                 "",
		" ":                       "",
	} {
		var reply report.Matches
		_, body := f.get("search?q=" + url.QueryEscape(typed))
		must(t, json.Unmarshal(body, &reply))
		var got []string
		for _, m := range reply.Items {
			name := events.Ref{Cluster: m.Cluster, Kind: m.Kind, Name: m.Name}.String()
			if m.Exact {
				name = "=" + name
			}
			if m.Gone && m.Deleted.Equal(gone.Time) {
				name += "(gone)"
			}
			got = append(got, name)
		}
		if strings.Join(got, " ") != want || reply.Items == nil {
			t.Errorf("%q: got %s, want %s", typed, body, want)
		}
	}
	if names, _ := f.names("search?q=1&cluster=dev"); names != "dev/db-10" {
		t.Errorf("a search of one cluster finds %s", names)
	}
	if code, _ := f.get("search?q=" + strings.Repeat("x", maxSearchBytes+1)); code != http.StatusBadRequest {
		t.Errorf("a text past the limit gives %d", code)
	}
}

func TestSearchFindsArchivedIncidents(t *testing.T) {
	state := report.State{View: new(view.View), Now: time.Now()}
	closed := &events.Incident{Reason: "KubeletDown", Object: "web-1", Closed: time.Now()}
	known := report.Known{
		Objects:   []events.Ref{{Cluster: "prod", Kind: events.KindIncident, Name: "i1"}},
		Incidents: report.ClosedIncidents{"prod": {"i1": closed}, "dev": {"i2": closed}},
	}
	for _, typed := range []string{"i1", "web-1", "kubeletdown"} {
		got := state.Search(typed, []string{"prod"}, known, 10).Items
		if len(got) != 1 || got[0].Gone || got[0].State != "closed" || got[0].Detail != "KubeletDown on web-1" {
			t.Errorf("%q finds %+v", typed, got)
		}
	}
}

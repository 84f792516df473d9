package api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

func TestPostMortemAndAvailability(t *testing.T) {
	f := serve(t)
	opened := time.Now().Add(-time.Hour)
	f.put(time.Minute, "prod", "one", events.Incident{Reason: "KubeletDown", Severity: events.SeverityCritical, Opened: opened, Closed: opened.Add(time.Minute)})
	for _, row := range []struct {
		path string
		code int
		want string
	}{
		{"postmortem?cluster=prod&name=one", http.StatusOK, `{"markdown":"# Post-mortem: KubeletDown`},
		{"postmortem?name=other", http.StatusNotFound, "not found"},
		{"postmortem", http.StatusBadRequest, "the incident's id"},
		{"availability?cluster=prod&by=pool&limit=1&steps=2", http.StatusOK, `"items":[{"cluster":"prod","name":"db","availability":0.9`},
		{"availability?by=rack", http.StatusBadRequest, "one of cluster, pool"},
		{"availability?steps=100000", http.StatusBadRequest, "400 at most"},
	} {
		if code, body := f.get(row.path); code != row.code || !strings.Contains(string(body), row.want) {
			t.Errorf("%s: got %d %s", row.path, code, body)
		}
	}
}

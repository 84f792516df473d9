package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

func TestMarks(t *testing.T) {
	f := serve(t)
	now := time.Now().Truncate(time.Second)
	ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	incident := func(opened, closed int, mergedInto string) events.Incident {
		return events.Incident{Reason: "KubeletDown", Severity: events.SeverityCritical, Opened: ago(opened), Closed: ago(closed), MergedInto: mergedInto}
	}
	f.put(0, "dev", "old", incident(30, 29, ""))
	f.put(0, "dev", "long", incident(20, 3, ""))
	f.put(0, "dev", "part", incident(21, 20, "long"))
	f.put(0, "dev", "new", incident(2, 1, ""))
	f.put(0, "other", "between", incident(10, 9, ""))
	f.put(0, "dev", "watch", events.Gap{Role: "watch", From: ago(12), To: ago(10)})
	f.put(0, "dev", "nodeprobe", events.Gap{Role: "nodeprobe", From: ago(11), To: ago(9)})

	for query, want := range map[string]string{
		"cluster=dev":                    "new long old 12h-9h",
		"cluster=dev&since=24h&until=4h": "long 12h-9h",
		"cluster=dev,other&since=24h":    "new between long 12h-9h",
		"cluster=dev&since=5h":           "new long",
		"cluster=dev&until=25h":          "old",
	} {
		var reply Marks
		_, body := f.get("marks?" + query)
		must(t, json.Unmarshal(body, &reply))
		var got []string
		for _, i := range reply.Incidents {
			got = append(got, i.Name)
		}
		for _, gap := range reply.Gaps {
			got = append(got, fmt.Sprintf("%.0fh-%.0fh", now.Sub(gap.From).Hours(), now.Sub(gap.Until).Hours()))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", query, body, want)
		}
	}
}

func TestChangesOfObjectsWhoseNameHoldsSomeText(t *testing.T) {
	f := serve(t)
	f.put(0, "dev", "web-1", events.Node{})
	f.put(0, "dev", "node/web-1/KubeletDown", events.OpenFinding{Finding: events.Finding{Kind: events.KindNode, Name: "web-1", Reason: "KubeletDown", Severity: events.SeverityCritical}})
	for query, want := range map[string]string{
		"q=WEB-":          "dev/web-1 dev/node/web-1/KubeletDown",
		"q=kubelet":       "dev/node/web-1/KubeletDown",
		"q=web&kind=node": "dev/web-1",
		"q=*":             "",
	} {
		if got, _ := f.names("changes?" + query); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

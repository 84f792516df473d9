package timeline_test

import (
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/timeline"
)

func TestSentences(t *testing.T) {
	const down = `{"verdict":"unhealthy","reason":"KubeletDown","failures":1,"kubelet":{"outcome":"fail"}}`
	for _, test := range []struct {
		kind                events.Kind
		before, after, want string
	}{
		{events.KindProbe, `{"verdict":"healthy"}`, down, "Became unhealthy (KubeletDown)."},
		{events.KindProbe, `{"verdict":"healthy"}`, `{"verdict":"unknown"}`, "Became unknown."},
		{events.KindProbe, down, `{"verdict":"unhealthy","reason":"ProxyDown"}`, "Is still unhealthy, but for another reason (ProxyDown)."},
		{events.KindProbe, down, `{"verdict":"unhealthy","reason":"KubeletDown","failures":2}`, ""},
		{events.KindNode, ``, `{}`, "Was first seen."},
		{events.KindNode, `{}`, ``, "Was deleted."},
		{events.KindNode, `{}`, `{"bootID":"a"}`, ""},
		{events.KindNode, `{"bootID":"a","unschedulable":true}`, `{"bootID":"b"}`, "Rebooted. Was uncordoned."},
		{events.KindNode, `{"taints":[{"key":"a.io/b","effect":"NoSchedule"}]}`, `{}`, "Lost the taint a.io/b."},
		{events.KindNode, `{"labels":{"a":"1"}}`, `{"labels":{"a":"$old"}}`, "Its labels.a went from 1 to $old."},
		{events.KindNode, `{}`, `{"labels":{"a":"1","b":"2"},"pool":"p"}`, "Its labels, pool changed."},
		{events.KindInstance, `{"status":"UpToDate","verdict":"healthy"}`, `{"status":"UpToDate","verdict":"unhealthy"}`, ""},
		{events.KindHealthCheck, `{"state":"InSync"}`, `{"state":"Drifted","diff":[{"field":"port","current":"1"}]}`, "Went from InSync to Drifted."},
		{events.KindFinding, ``, `{"reason":"R","severity":"critical","message":"It is down."}`, "It is down."},
		{events.KindFinding, `{"reason":"R","severity":"critical","mergedInto":"z"}`, ``, ""},
		{events.KindReach, `{"outcome":"pass"}`, `{"outcome":"fail"}`, ""},
		{events.KindGap, ``, `{"role":"watch","from":"2026-01-31T14:00:00Z","to":"2026-01-31T14:20:00Z"}`,
			"Nobody had done the work of watch for 20m, so its results of that time are unknown."},
		{"widget", `{"size":1}`, `{"size":2}`, "Its size went from 1 to 2."},
	} {
		if got := timeline.Compare(record(test.kind, test.before), record(test.kind, test.after)).Sentence; got != test.want {
			t.Errorf("%s from %s to %s:\ngot  %q\nwant %q", test.kind, test.before, test.after, got, test.want)
		}
	}
}

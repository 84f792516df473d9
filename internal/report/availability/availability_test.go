package availability

import (
	"bytes"
	"encoding/csv"
	"encoding/gob"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestGapsAreUnknownAndStepsAddUp(t *testing.T) {
	q := Query{Since: time.Unix(0, 0), Until: time.Unix(100, 0), By: ByNode, Steps: 2}
	tally := NewTally(q, "prod", 0, []Gap{{From: 45_000, Until: 60_000}, {From: 40_000, Until: 50_000}, {From: 95_000, Until: 200_000}})
	tally.Add(Span{Node: "a", State: Up, From: 10_000, Until: 55_000})
	tally.Add(Span{Node: "a", State: Unplanned, From: 55_000})
	tally.Add(Span{Node: "later", State: Up, From: 100_000})
	want := []Row{{
		Cluster: "prod", Name: "a", Availability: new(30.0 / 65), Seconds: Seconds{Up: 30, Unplanned: 35, Unknown: 25},
		Steps: []Step{{time.Unix(0, 0), Seconds{Up: 30, Unknown: 10}}, {time.Unix(50, 0), Seconds{Unplanned: 35, Unknown: 15}}},
	}}
	if diff := cmp.Diff(want, tally.Rows()); diff != "" {
		t.Error(diff)
	}
}

func TestALimitKeepsTheWorst(t *testing.T) {
	var r Report
	for _, shares := range [][]float64{{0.9}, {0.8, 1, 0.7}, {1, 0.75, 0.95}, {0.1}} {
		var rows []Row
		for _, share := range shares {
			rows = append(rows, Row{Availability: &share})
		}
		r.Add(rows, 3)
	}
	r.Sort()
	if want := []Row{{Availability: new(0.1)}, {Availability: new(0.7)}, {Availability: new(0.75)}}; r.Total != 8 || !cmp.Equal(r.Items, want) {
		t.Errorf("of %d rows: %s", r.Total, cmp.Diff(want, r.Items))
	}
}

func TestBadQueries(t *testing.T) {
	now := time.Now()
	for _, q := range []Query{
		{By: "rack"}, {Since: now.Add(time.Hour)}, {Since: now.AddDate(-200, 0, 0)}, {Limit: -1}, {Steps: 401}, {Steps: 400, Limit: 1 << 62},
	} {
		if _, err := q.Complete(now); !errors.Is(err, ErrBadQuery) {
			t.Errorf("%+v: got %v", q, err)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	for name, want := range map[string]string{
		"web-1": "web-1", "=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", " -2": " '-2", "a;+1": "a;'+1", "\t=1": "\ufffd=1", "a\r\n=1": "a\ufffd\ufffd=1", `a,"b"`: `a,"b"`, //nolint:gocritic // the space is part of the name
	} {
		var out strings.Builder
		if err := (Report{Items: []Row{{Cluster: name, Name: name}}}).WriteCSV(&out, false); err != nil {
			t.Fatal(err)
		}
		record, err := csv.NewReader(strings.NewReader(out.String())).Read()
		if err != nil || record[0] != want || record[1] != want {
			t.Errorf("%q gives %q, %v; want %q", name, record, err, want)
		}
	}
}

// FuzzPage reads stored bytes as the archive does.
func FuzzPage(f *testing.F) {
	spans := []Span{{Node: "a", Pool: "web", State: Unplanned, From: 5, Until: 9, Incident: "id"}, {Node: "b", Zone: "z", State: Up, From: 7}}
	page := NewPage(spans)
	if got, err := page.Spans(); err != nil || !slices.Equal(got, spans) {
		f.Fatalf("got %v, %v", got, err)
	}
	var seed bytes.Buffer
	if err := gob.NewEncoder(&seed).Encode(page); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(_ *testing.T, stored []byte) {
		var page Page
		if gob.NewDecoder(bytes.NewReader(stored)).Decode(&page) == nil {
			tally := NewTally(Query{Since: time.Unix(0, 0), Until: time.Unix(1, 0), Steps: 3}, "prod", 0, []Gap{{From: 2, Until: 6}})
			_ = page.Each(true, tally.Add) // it must not panic
		}
	})
}

package cli

import (
	"archive/zip"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// testdata/format1 holds a data folder and a backup as the first release stored
// them, and the events in both. Every release must open them whole, so they are
// never made again: a new format gets a folder of its own beside them.
func TestStoredFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	rollcall := func(dir string, args ...string) string {
		t.Helper()
		var out, log strings.Builder
		if code := Main(t.Context(), append([]string{"rollcall", "--data-dir=" + dir}, args...), nil, &out, &log); code != 0 {
			t.Fatalf("%v exits with %d: %s", args, code, &log)
		}
		return out.String()
	}
	decode := func(lines string) (all []map[string]any) {
		for line := range strings.Lines(lines) {
			all = append(all, nil)
			if err := json.Unmarshal([]byte(line), &all[len(all)-1]); err != nil {
				t.Fatal(err)
			}
		}
		return all
	}

	stored, restored := t.TempDir(), t.TempDir()
	archive, err := zip.OpenReader("testdata/format1/data.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	if err := os.CopyFS(stored, archive); err != nil {
		t.Fatal(err)
	}
	rollcall(restored, "restore", "testdata/format1/backup.gz")
	want, err := os.ReadFile("testdata/format1/events.jsonl")
	if err != nil {
		t.Fatal(err)
	}

	for _, dir := range []string{stored, restored} {
		if diff := cmp.Diff(decode(string(want)), decode(rollcall(dir, "events", "-o", "json", "--until", "2026-02-01T00:00:00Z"))); diff != "" {
			t.Errorf("the events differ (-want +got):\n%s", diff)
		}
		for at, pool := range map[string]string{"2026-01-31T14:30:00Z": "web", "2026-01-31T15:30:00Z": "api"} {
			if got := rollcall(dir, "get", "nodes", "--pool", pool, "--verdict", "unhealthy", "--at", at, "-o", "name"); got != "web-1\n" {
				t.Errorf("at %s, pool %s has the unhealthy nodes %q", at, pool, got)
			}
		}
		if findings := rollcall(dir, "get", "findings"); strings.Contains(findings, "InvalidEvent") {
			t.Errorf("a stored event is no longer valid:\n%s", findings)
		}
	}
}

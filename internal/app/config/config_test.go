package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/app/config"
)

func load(t *testing.T, file string, env map[string]string, args ...string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rollcall.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg := config.New()
	if err := cfg.Flags().Parse(append(args, "--config", path)); err != nil {
		return nil, err
	}
	return cfg, cfg.Load(func(name string) string { return env[name] })
}

func TestFlagsThenVariablesThenTheFile(t *testing.T) {
	cfg, err := load(t, "grace: 1s\nmax-writes: 1\ncloud-resync: 1s\nnats-url: file\nstream-max-bytes: 2GiB\ncloud: [gce, aws]\n",
		map[string]string{"ROLLCALL_GRACE": "2s", "ROLLCALL_MAX_WRITES": "2", "NATS_URL": "theirs", "NATS_CREDS": "theirs", "ROLLCALL_NATS_CREDS": "ours"},
		"--grace", "3s")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(cfg.Writes.Grace, cfg.Writes.PerMinute, cfg.Cloud.Resync, cfg.NATS.URL, cfg.NATS.Creds, int64(cfg.Stream.MaxBytes), cfg.Cloud.Names)
	if want := "3s 2 1s theirs ours 2147483648 [gce aws]\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClustersHaveSettingsOfTheirOwn(t *testing.T) {
	cfg, err := load(t, "clusters:\n  prod:\n    allow-write: []\n    cloud: aws\n  empty:\ngrace: 9s\n", nil, "--allow-write", "repair", "--cloud", "gce")
	if err != nil {
		t.Fatal(err)
	}
	for cluster, want := range map[string]string{"prod": "[] [aws] 9s", "empty": "[repair] [gce] 9s", "other": "[repair] [gce] 9s"} {
		if own := cfg.For(cluster); fmt.Sprint(own.Writes.Allow, own.Cloud.Names, own.Writes.Grace) != want {
			t.Errorf("%s has %+v and %+v, want %s", cluster, own.Writes, own.Cloud, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"\ngraec: 1s":                         `line 2: unknown setting "graec"`,
		"grace: soon":                         "line 1: grace:",
		"grace: [1s]":                         "takes a single value",
		"grace: 1s\ngrace: 2s":                "given twice",
		"grace: 1s\n---\ncloud: gce":          "more than one document",
		"- grace":                             "name: value",
		"cloud: gcp":                          `"gcp" is not one of gce, aws, azure`,
		"stream-max-bytes: lots":              "not a size",
		"clusters: {a: {listen: ':1'}}":       "cannot be set for a single cluster",
		"clusters: {a: {allow-write: [all]}}": `cluster "a": --allow-write`,
	} {
		if _, err := load(t, file, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
	if _, err := load(t, "", map[string]string{"ROLLCALL_GRACE": "soon"}); err == nil || !strings.Contains(err.Error(), "ROLLCALL_GRACE") {
		t.Errorf("a bad variable gave %v", err)
	}
}

// A file is taken, or refused with a message. Nothing panics or hangs.
func FuzzFile(f *testing.F) {
	f.Add("grace: 3m\nclusters:\n  prod: &own {cluster-label: [env=prod], notify-after: 1m}\n  test: *own\n")
	f.Add("destinations:\n  rest: {webhook: 'http://127.0.0.1:1'}\nroutes:\n  - {match: env=prod, to: [rest], after: 2m, continue: true}\n")
	f.Add("maintenance-window:\n  - {name: patching, days: [Tue], weeks: [2], start: '22:00', for: 4h, time-zone: UTC}\n")
	f.Fuzz(func(t *testing.T, file string) {
		if strings.ContainsAny(file, `@\!`) {
			t.Skip("it could name one of this machine's files as a secret")
		}
		if _, err := load(t, file, nil); err != nil && err.Error() == "" {
			t.Error("it was refused without a word")
		}
	})
}

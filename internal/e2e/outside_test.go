//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/e2e/binary"
	"github.com/rollcall/rollcall/internal/e2e/proc"
)

// hosted starts roles on embedded NATS, and returns the data folder and the URL.
func hosted(t *testing.T, args ...string) (dir, url string) {
	t.Helper()
	dir = t.TempDir()
	binary.Start(t, append([]string{"run", "--data-dir", dir, "--listen", "127.0.0.1:0"}, args...)...).WaitFor(`"running"`)
	text, err := os.ReadFile(filepath.Join(dir, "nats.url"))
	if err != nil {
		t.Fatal(err)
	}
	return dir, strings.TrimSpace(string(text))
}

// prints waits until a command's standard output holds want.
func prints(t *testing.T, want string, args ...string) {
	t.Helper()
	proc.Eventually(t, func() error {
		if result := binary.Run(t, args...); !strings.Contains(result.Stdout, want) {
			return fmt.Errorf("%v does not print %q: %+v", args, want, result)
		}
		return nil
	})
}

// The sender knows only asyncapi.yaml and a plain NATS client.
func TestOutsideProducerPublishesEveryExample(t *testing.T) {
	dir, url := hosted(t, "api")
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	var document struct {
		Channels map[string]struct {
			Address  string
			Messages map[string]struct {
				Examples []struct{ Payload json.RawMessage }
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(binary.Root(t), "schemas", "asyncapi.yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	for kind, channel := range document.Channels {
		body := channel.Messages["event"].Examples[0].Payload
		var names struct{ Cluster, Subject string }
		if err := json.Unmarshal(body, &names); err != nil {
			t.Fatal(err)
		}
		subject := strings.NewReplacer("{cluster}", names.Cluster, "{name}", names.Subject).Replace(channel.Address)
		if ack, err := conn.Request(subject, body, proc.Patience); err != nil || !strings.Contains(string(ack.Data), `"stream":"ROLLCALL"`) {
			t.Fatalf("publishing the example of kind %s: %v", kind, err)
		}
	}

	prints(t, "web-1", "get", "nodes", "--data-dir", dir)
	if timeline := binary.Run(t, "events", "--data-dir", dir, "-o", "json").Stdout; strings.Count(timeline, "\n") != len(document.Channels) {
		t.Errorf("%d examples gave this timeline:\n%s", len(document.Channels), timeline)
	}
	if findings := binary.Run(t, "get", "findings", "--data-dir", dir); findings.Code != 0 || strings.Contains(findings.Stdout, "InvalidEvent") {
		t.Errorf("an example is invalid: %+v", findings)
	}
}

func TestOutsideWorkerShowsEverywhere(t *testing.T) {
	program := filepath.Join(t.TempDir(), "example")
	proc.Output(t, exec.CommandContext(t.Context(), "go", "build", "-C", filepath.Join(binary.Root(t), "workers", "example"), "-o", program, "."))
	dir, url := hosted(t, "triage")
	publish := func(cordoned bool) {
		cmd := binary.Command(t, "publish", "-f", "-", "--cluster", "prod", "--data-dir", dir)
		cmd.Stdin = strings.NewReader(fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: %v}}", cordoned))
		proc.Output(t, cmd)
	}
	publish(true) // before the worker starts, so that it comes by replay

	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = []string{"NATS_URL=" + url}
	worker := proc.Start(t, cmd)
	prints(t, "n1", "get", "cordons", "--data-dir", dir)
	prints(t, "cordons", "get", "workers", "--data-dir", dir)
	prints(t, "cordon/n1/Cordoned", "events", "--data-dir", dir)
	prints(t, "Cordoned", "status", "--data-dir", dir)
	prints(t, "n1", "reconcile", "cordon", "n1", "--data-dir", dir)
	prints(t, "0 changed", "replay", "cordons", "--data-dir", dir)

	publish(false)
	prints(t, "deleted", "events", "--kind", "cordon", "--data-dir", dir)
	if result := worker.Stop(); result.Code != 0 {
		t.Errorf("the worker ended with %+v", result)
	}
}

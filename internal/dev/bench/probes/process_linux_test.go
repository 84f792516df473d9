package probes

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
)

// prober is a running rollcall, seen through its log and its metrics.
type prober struct {
	*proc.Process
	client *http.Client
	url    string
}

// observe waits until p, started with --listen, serves. dial may be nil.
func observe(p *proc.Process, dial func(context.Context, string, string) (net.Conn, error)) prober {
	return prober{p, &http.Client{Transport: &http.Transport{DialContext: dial}}, p.WaitFor(`"url":"(http[^"]+)"`)[1]}
}

// change is one line of the log that tells of a changed verdict.
type change struct{ Message, Node, Verdict, Reason string }

func (p prober) changes() []change {
	var changes []change
	for line := range strings.Lines(p.Stderr()) {
		var c change
		if json.Unmarshal([]byte(line), &c) == nil && c.Message == "verdict changed" {
			changes = append(changes, c)
		}
	}
	return changes
}

// metric sums the samples whose lines begin with prefix and hold every label.
func (p prober) metric(b *testing.B, prefix string, labels ...string) (sum float64) {
	b.Helper()
	text, err := fetch(p.client, p.url+"/metrics")
	if err != nil {
		b.Fatal(err)
	}
	for line := range strings.Lines(text) {
		selected := strings.HasPrefix(line, prefix)
		for _, label := range labels {
			selected = selected && strings.Contains(line, label)
		}
		if selected {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sum += value
		}
	}
	return sum
}

// answers counts the answers that kubelets have given.
func (p prober) answers(b *testing.B) float64 {
	return p.metric(b, "rollcall_probe_duration_seconds_count", `target="kubelet"`)
}

func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

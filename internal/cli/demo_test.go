package cli

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/eventually"
)

func TestDemoTellsItsStoryAndLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	demo := &background{code: make(chan int, 1)}
	go func() { demo.code <- Main(ctx, []string{"rollcall", "demo"}, nil, demo, demo) }()
	defer func() { t.Log(demo) }()
	eventually.True(t, "the story is told", func() bool { return strings.Contains(demo.String(), " resume --data-dir") })

	if regexp.MustCompile(`staging incident .*(critical|warning)`).MatchString(demo.String()) {
		t.Error("the planned reboot is more than info")
	}
	for _, want := range []string{
		`probe staging-1: healthy -> unhealthy`, `opened, severity=info`, `opened, severity=critical pool=web reason=KubeletDown`,
		`probe eu-web-b-2: healthy -> unhealthy`, `us-web-6: UpToDate -> NeedsUpdate`,
		`probe eu-web-c-3: healthy -> unhealthy (PodNetworkDown)`,
		`shop-checkout: InSync -> Drifted`, `shop-web: Drifted -> InSync`,
		`explain node eu-web-c-3 --cluster prod-eu --data-dir `,
	} {
		if !strings.Contains(demo.String(), want) {
			t.Errorf("the story lacks %q", want)
		}
	}

	// Each command that it suggests works, and the last one mends the drift.
	dir := regexp.MustCompile(`--data-dir (\S+)`).FindStringSubmatch(demo.String())[1]
	run := func(args string, want int) {
		var out background
		if code := Main(ctx, append([]string{"rollcall", "--data-dir=" + dir}, strings.Fields(args)...), nil, &out, &out); code != want {
			t.Errorf("%s exits with %d, want %d:\n%s", args, code, want, &out)
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^  \S*(?:/\S+|go run \.) (.+) --data-dir`).FindAllStringSubmatch(demo.String(), -1) {
		run(match[1], map[string]int{"plan": 1}[match[1]])
	}
	run("wait healthcheck shop-checkout --for InSync", 0)
	run("reconcile node eu-web-b-2", 0)
	run("reconcile reach eu-web-c-3", 0)
	run("reconcile service shop/web", 0)
	run("reconcile group us-web", 0)
	run("replay", 0)

	interrupt()
	if code := <-demo.code; code != 0 {
		t.Errorf("the demo exits with %d", code)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s is left behind", dir)
	}
}

func TestDemoIntoAClosedPipeLeavesNothing(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()

	// It takes a process of its own to be sent SIGPIPE. TestMain has put one on the PATH.
	var stderr strings.Builder
	tmp := t.TempDir()
	demo := exec.CommandContext(t.Context(), "rollcall", "demo")
	demo.Env, demo.Stdout, demo.Stderr = append(os.Environ(), "TMPDIR="+tmp), writer, &stderr
	if err := demo.Run(); err != nil {
		t.Errorf("the demo ended with %v:\n%s", err, &stderr)
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (%v)", left, err)
	}
}

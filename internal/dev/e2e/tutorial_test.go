//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
)

// TestTutorial types the commands of docs/tutorial.md in order, and expects the
// output that it shows.
func TestTutorial(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(binary.Root(t), "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(proc.FreeAddr(t))
	r := newReader(t)

	var demo, channel *proc.Process
	for _, step := range tutorialSteps(strings.ReplaceAll(string(text), "9099", port)) {
		switch command := step.command; {
		case command == "go install .": // the binary under test is on the PATH
		case strings.HasPrefix(command, "rollcall demo"):
			demo = r.start(step)
		case strings.HasPrefix(command, "python3"):
			channel = r.start(step)
		case strings.HasPrefix(command, "rollcall run"):
			r.start(step).WaitFor(`"running"`)
		case strings.Contains(command, "rollcall publish"): // what is shown is the channel's
			r.run(command)
			eventually.NoError(t, func() error { return step.check(channel.Stdout()) })
		case strings.Contains(command, "--once"):
			demo.Stop()
			fallthrough
		default:
			eventually.NoError(t, func() error { return step.check(r.run(command)) })
		}
	}

	titles := regexp.MustCompile(`(?m)^\[\w+\]`).FindAllString(channel.Stdout(), -1)
	if got, want := strings.Join(titles, " "), "[TEST] [CRITICAL] [RESOLVED]"; got != want {
		t.Errorf("the channel got %s; want %s:\n%s", got, want, channel.Stdout())
	}
}

// A tutorialStep is a block of shell, and the output that is shown below it.
type tutorialStep struct{ command, shown string }

func tutorialSteps(markdown string) (steps []tutorialStep) {
	for _, block := range regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)\n```$").FindAllStringSubmatch(markdown, -1) {
		if block[1] == "sh" {
			steps = append(steps, tutorialStep{command: block[2]})
		} else {
			steps[len(steps)-1].shown = block[2]
		}
	}
	return steps
}

// check wants each line that is shown to be a line of the output. The width of
// columns may differ, and so may words with digits, which are times, ports and
// ids. "..." stands for the rest of a line.
func (s tutorialStep) check(output string) error {
	withDigit := regexp.MustCompile(`\S*\d\S*`)
	for line := range strings.Lines(s.shown) {
		line, cut := strings.CutSuffix(strings.TrimSpace(line), "...")
		words := strings.Fields(withDigit.ReplaceAllLiteralString(regexp.QuoteMeta(line), `\S+`))
		pattern := `(?m)^ *` + strings.Join(words, " +")
		if !cut {
			pattern += ` *$`
		}
		if !regexp.MustCompile(pattern).MatchString(output) {
			return fmt.Errorf("the tutorial shows %q after\n%s\nbut the output is:\n%s", line, s.command, output)
		}
	}
	return nil
}

// A reader has rollcall installed, an empty folder, and a cluster of three nodes.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func newReader(t *testing.T) reader {
	fleet := new(kubelet.Fleet)
	cluster := startProbedCluster(t, fleet, 3)
	bin := t.TempDir()
	if err := os.Symlink(binary.Path(t), filepath.Join(bin, "rollcall")); err != nil {
		t.Fatal(err)
	}
	return reader{t: t, dir: t.TempDir(), env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(),
		"KUBECONFIG=" + cluster.Kubeconfig,
		// The rest is needed only because the nodes are simulated, and tests share the machine.
		"ROLLCALL_PROBE_ALLOW_CIDR=" + kubelet.Loopback,
		"ROLLCALL_PROXY_PORT=" + fmt.Sprint(fleet.ProxyPort),
		"ROLLCALL_LISTEN=127.0.0.1:0",
	}}
}

func (r reader) shell(script string) *exec.Cmd {
	cmd := proc.Command(r.t, "sh", "-ec", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

// run returns the output of a command that must succeed.
func (r reader) run(command string) string {
	r.t.Helper()
	return proc.Output(r.t, r.shell(command))
}

// start leaves a command running, once it has printed what the tutorial shows.
func (r reader) start(step tutorialStep) *proc.Process {
	r.t.Helper()
	p := proc.Start(r.t, r.shell("exec "+step.command))
	eventually.NoError(r.t, func() error { return step.check(p.Stdout() + p.Stderr()) })
	return p
}

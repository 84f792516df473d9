package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/cli"
)

// shown returns every example in the documents. The commands' own are among
// them, by way of docs/reference/commands.md.
func shown(t *testing.T) (all []example) {
	t.Helper()
	docs := documents(t)
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		all = append(all, docs[name].examples()...)
	}
	return all
}

// isolate leaves the test in an empty folder, with none of the user's settings
// and clusters.
func isolate(t *testing.T) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if prefix, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"ROLLCALL", "NATS", "KUBERNETES"}, prefix) {
			t.Setenv(name, "")
		}
	}
	dir := t.TempDir()
	t.Setenv("KUBECONFIG", dir+"/none")
	t.Setenv("XDG_STATE_HOME", dir)
	t.Chdir(dir)
}

// parse takes an example through all that comes before a command's own work.
func (e example) parse() (*cobra.Command, error) {
	commands := cli.Commands()
	for _, cmd := range commands {
		if cmd.Runnable() {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if e.mention {
					return nil
				}
				return cobra.OnlyValidArgs(cmd, args)
			}
		}
		if e.mention && cmd.HasParent() {
			cmd.Args, cmd.PersistentPreRun = cobra.ArbitraryArgs, func(*cobra.Command, []string) {}
		}
	}
	commands[0].SetArgs(e.args)
	return commands[0].ExecuteC()
}

func TestExamplesParse(t *testing.T) {
	all := shown(t)
	isolate(t)
	for _, e := range all {
		if at := slices.Index(e.args, "--config"); at >= 0 && at+1 < len(e.args) {
			e.args[at+1] = os.DevNull
		}
		if _, err := e.parse(); err != nil {
			t.Errorf("%s: rollcall %s: %v", e.where, strings.Join(e.args, " "), err)
		}
	}
	for _, wrong := range []string{"stats", "status --clutser a", "status now", "get nodes -o xml", "run probe", "run --cloud gcp", "backup"} {
		if _, err := (example{args: strings.Fields(wrong)}).parse(); err == nil {
			t.Errorf("rollcall %s would pass", wrong)
		}
	}
	t.Logf("%d examples", len(all))
}

// standIns are the demo's names for what the documents call otherwise.
var standIns = strings.NewReplacer(
	" node web-1 ", " node eu-web-b-1 ", " nodes web-1 ", " nodes eu-web-b-1 ", " node web-3 ", " node eu-web-b-3 ", " node NAME ", " node eu-web-b-1 ",
	" group web ", " group eu-web-b ", " group workers ", " group eu-batch ", " cluster shop ", " cluster prod-eu ",
	" prod ", " prod-eu ", " prod@2d ", " prod-eu@0s ",
	" get cordons ", " get nodes ", " reconcile cordon ", " reconcile node ", // the example worker does not run there
)

// harmless are the commands that, with no settings, reach only the demo.
var harmless = []string{
	"status", "get", "explain", "events", "wait", "plan", "require", "diff",
	"reconcile", "replay", "pause", "resume", "silence", "publish", "backup", "version",
}

// forDemo returns the arguments that run an example against the demo, or nil if
// it might reach beyond it or never end. Any setting could, but for
// --cluster, and for --data-dir, which is replaced.
func (p *product) forDemo(e example) []string {
	cmd, err := e.parse()
	if err != nil || e.mention || !slices.Contains(harmless, e.args[0]) {
		return nil
	}
	safe := true
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if p.isSetting(flag) && flag.Name != "cluster" && flag.Name != "data-dir" || flag.Name == "probe" || flag.Name == "watch" {
			safe = false
		}
	})
	if !safe {
		return nil
	}

	args := slices.Clone(e.args)
	for i := 1; i < len(args); i++ {
		switch {
		case args[i-1] == "-f":
			args[i] = "-"
		case args[i-1] == "--at" || args[i-1] == "--until": // the demo has no past
			args[i] = "0s"
		case args[i-1] == "--since":
			args[i] = "1h"
		case !strings.Contains(args[i], " "):
			pair := strings.Fields(standIns.Replace(" " + args[i-1] + " " + args[i] + " "))
			args[i] = pair[len(pair)-1]
		}
	}
	if cmd.Flags().Changed("data-dir") {
		args = append(args, "--data-dir", os.Getenv("ROLLCALL_DATA_DIR"))
	}
	if cmd.Name() == "wait" {
		args = append(args, "--timeout", "0") // one look
	}
	return args
}

// TestExamplesRun wants an answer from each, be it yes or no.
func TestExamplesRun(t *testing.T) {
	p, all := gathered(t), shown(t)
	d := startDemo(t)
	t.Run("output", func(t *testing.T) { d.checkOutputs(t, p) })
	t.Run("metrics", func(t *testing.T) { d.checkMetrics(t, p) })

	ran, yes := map[string]bool{}, 0
	for _, e := range all {
		args := p.forDemo(e)
		command := strings.Join(args, " ")
		if args == nil || ran[command] {
			continue
		}
		ran[command] = true
		switch code, _, stderr := d.run(t, args...); code {
		case 0:
			yes++
		case 1:
			t.Logf("%s: rollcall %s says no: %s", e.where, command, stderr)
		default:
			t.Errorf("%s: rollcall %s fails: %s", e.where, command, stderr)
		}
	}
	if t.Logf("%d ran, and %d said yes", len(ran), yes); yes <= len(ran)/2 {
		t.Error("most examples name what the demo lacks: add to standIns")
	}
}

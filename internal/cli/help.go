package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/report"
)

// sharedKey is the annotation of a flag that many commands have, and that the
// command options describes in place of their help.
const sharedKey = "rollcall.dev/shared"

// share leaves some of a command's flags out of its help. They work as before.
func share(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, sharedKey, nil) // it fails only for an unknown flag
	}
}

// shortenHelp has each command's help show its own flags only.
func (c *cli) shortenHelp(root *cobra.Command) {
	plain := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd.Name() == "get" {
			narrowToKind(cmd, cmd.Flags().Args())
		}
		cmd.InheritedFlags() // merges them into cmd.Flags
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || !c.isOwn(cmd, flag) })
		plain(cmd, args)
		if cmd.Name() != "options" {
			fmt.Fprintf(cmd.OutOrStdout(), "\nUse \"%s options\" for the flags that commands share.\n", c.program())
		}
	})
}

// firstSettings are those that a newcomer needs. They stay in the help of a command
// that takes every setting.
var firstSettings = []string{
	"config", "cluster", "kubeconfig", "context", "all-contexts", "nats-url", "listen", "cloud", "allow-write",
	"notify-slack", "notify-webhook", "notify-alertmanager",
}

// isOwn reports whether a command's help shows a flag.
func (c *cli) isOwn(cmd *cobra.Command, flag *pflag.Flag) bool {
	_, shared := flag.Annotations[sharedKey]
	switch {
	case shared, flag.Name == "help":
		return false
	case c.cfg.Flags().Lookup(flag.Name) != flag:
		return true // it is no setting
	case cmd.Name() == "run", cmd.Name() == "doctor":
		return slices.Contains(firstSettings, flag.Name)
	default:
		return c.cfg.Flags(&c.cfg.Global, &c.cfg.NATS, &c.cfg.Stream).Lookup(flag.Name) == nil
	}
}

// narrowToKind fits the help of get to the kind that its arguments name, if they do.
func narrowToKind(get *cobra.Command, args []string) {
	kind, _, err := kindAndName(args)
	if err != nil || kind.Outside {
		return
	}
	get.Use = "get " + kind.Plural + " [NAME]"
	get.Long = "List " + kind.Plural + ". " + getHelp

	var examples []string
	for example := range strings.Lines(get.Example) {
		_, rest, _ := strings.Cut(example, " get ")
		if about, err := report.FindKind(strings.Fields(rest)[0]); err == nil && about.Plural == kind.Plural {
			examples = append(examples, strings.TrimSuffix(example, "\n"))
		}
	}
	get.Example = strings.Join(examples, "\n")

	flags := get.Flags()
	for _, other := range report.Kinds() {
		for _, filter := range other.Filters() {
			flags.Lookup(filter.Name).Hidden = true
		}
	}
	for _, filter := range kind.Filters() {
		flag := flags.Lookup(filter.Name)
		flag.Hidden, flag.Usage = false, filterUsage([]string{kind.Plural}, filter.Values)
	}
	flags.Lookup("since").Hidden = !kind.Closes()
	flags.Lookup("open").Hidden = !kind.Closes()
	flags.Lookup("fail-on").Hidden = kind.Plural != "findings"
	flags.Lookup("all").Hidden = kind.Plural != "findings" && kind.Plural != "silences"
}

func (c *cli) options() *cobra.Command {
	return &cobra.Command{
		Use:     "options",
		Short:   "Print the flags that commands share",
		Example: "  rollcall options | less",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			var out strings.Builder
			out.WriteString(`Each flag in the sections below is a setting: it can also come from a ROLLCALL_*
variable or from the --config file. The commands run and doctor take them all,
and so does a read command with --once or -f. Other commands that use the
stream take those for NATS.
`)
			for _, topic := range c.cfg.Topics() {
				fmt.Fprintf(&out, "\n%s:\n%s", topic.Title, topic.Flags.FlagUsages())
			}

			reader := new(cobra.Command)
			c.sourceFlags(reader)
			reader.Flags().VisitAll(func(flag *pflag.Flag) {
				_, shared := flag.Annotations[sharedKey]
				flag.Hidden = !shared
			})
			fmt.Fprintf(&out, "\nRead commands also take these, with --once or -f. They are not settings:\n%s", reader.Flags().FlagUsages())
			_, err := fmt.Fprint(c.stdout, out.String())
			return err
		},
	}
}

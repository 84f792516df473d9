package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/app/config"
)

// pages returns the text of each file in docs/reference/.
func (p *product) pages() map[string]string {
	return map[string]string{
		"commands.md": p.commandsPage(),
		"settings.md": p.settingsPage(),
		"kinds.md":    p.kindsPage(),
		"metrics.md":  p.metricsPage(),
	}
}

func (p *product) commandsPage() string {
	root := p.commands[0]
	out := newPage("Commands", `Data goes to standard output, and all else to standard error. The exit code is 0 for success,
1 for a "no", and 2 for an error. Every command takes `+code(flagNames(listFlags(root.PersistentFlags()))...)+`.
Flags that are [settings](settings.md) can also come from a variable or a file.`)

	var all []*cobra.Command
	for _, group := range append(root.Groups(), &cobra.Group{Title: "Other"}) {
		var rows [][]string
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				rows = append(rows, []string{fmt.Sprintf("[%s](#rollcall-%s)", code(cmd.Name()), cmd.Name()), plain(cmd.Short)})
				all = append(all, cmd)
			}
		}
		out.table(rows, strings.TrimSuffix(group.Title, ":"), "")
	}
	for _, cmd := range all {
		p.describe(out, cmd, "##")
	}
	return out.String()
}

func (p *product) describe(out *page, cmd *cobra.Command, heading string) {
	out.block(heading + " " + cmd.CommandPath())
	out.fenced("text", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	if len(cmd.Aliases) > 0 {
		out.block("Also: " + code(cmd.Aliases...) + ".")
	}
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if strings.Contains(paragraph, "  ") { // it is laid out in columns
			out.fenced("text", paragraph)
		} else {
			out.block(plain(paragraph))
		}
	}
	out.fenced("sh", regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, ""))

	var rows [][]string
	var settings []*pflag.Flag
	for _, flag := range listFlags(cmd.LocalFlags()) {
		if p.isSetting(flag) {
			settings = append(settings, flag)
		} else if !flag.Hidden {
			rows = append(rows, flagRow(flag))
		}
	}
	out.table(rows, "Flag", "Default", "Meaning")
	if missing := p.settingsOutside(cmd); len(missing) == 0 {
		out.block("It takes every [setting](settings.md).")
	} else if len(settings) > 0 {
		out.block("[Settings](settings.md): " + code(flagNames(settings)...) + ".")
	}

	if cmd.Name() != "completion" { // cobra's own, one for each shell
		for _, below := range cmd.Commands() {
			p.describe(out, below, heading+"#")
		}
	}
}

// isSetting tells a setting from a command's own flag of the same name.
func (p *product) isSetting(flag *pflag.Flag) bool {
	return slices.ContainsFunc(p.settings, func(group settingGroup) bool {
		return slices.ContainsFunc(group.flags, func(f *pflag.Flag) bool { return f.Name == flag.Name && f.Usage == flag.Usage })
	})
}

// settingsOutside returns the settings for which a command has no flag.
func (p *product) settingsOutside(cmd *cobra.Command) (missing []*pflag.Flag) {
	for _, group := range p.settings {
		for _, flag := range group.flags {
			if cmd.Flag(flag.Name) == nil {
				missing = append(missing, flag)
			}
		}
	}
	return missing
}

func flagNames(flags []*pflag.Flag) (names []string) {
	for _, flag := range flags {
		names = append(names, "--"+flag.Name)
	}
	return names
}

// flagRow returns a flag's spelling, default and meaning.
func flagRow(flag *pflag.Flag) []string {
	value, meaning := pflag.UnquoteUsage(flag)
	spelling := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
	if flag.Shorthand != "" {
		spelling = "-" + flag.Shorthand + ", " + spelling
	}
	initial := code(strings.Trim(flag.DefValue, "[]"))
	if slices.Contains([]string{"0", "0s", "false"}, flag.DefValue) {
		initial = ""
	}
	if flag.Value.Type() == "duration" {
		initial = strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(initial)
	}
	// A default that is not a value stands at the end of the help.
	if match := regexp.MustCompile(`^(.*) \((?:(.*); )?default: (.*)\)$`).FindStringSubmatch(meaning); match != nil {
		meaning, initial = match[1], plain(match[3])
		if match[2] != "" {
			meaning += " (" + match[2] + ")"
		}
	}
	return []string{code(spelling), initial, plain(meaning)}
}

const configExample = `all-contexts: true
cloud: [gce]
retention: 72h
clusters:
  prod:
    gce-project: shop-prod
    allow-write: [healthchecks, node-conditions]
  edge:
    cloud: []
    probe-interval: 10s
`

func (p *product) settingsPage() string {
	out := newPage("Settings", "A setting comes from its flag, else from its variable, else from the `--config` file.\n"+
		"A flag that takes a list can be repeated. Commas also separate its values, on the command line and in\n"+
		"the variable, except for `--capabilities` and the `--notify-*` URLs.")
	out.block("## The file")
	out.block("Its keys are the names of the flags, and [`destinations` and `routes`](../notifications.md#routes).\n" +
		"An unknown key is an error. A setting marked *per cluster*\n" +
		"can also stand under `clusters`, where it wins over the flag, the variable and the rest of the file.")
	out.fenced("yaml", configExample)
	for _, group := range p.settings {
		var rows [][]string
		for _, flag := range group.flags {
			perCluster := ""
			if config.PerCluster(flag) {
				perCluster = "yes"
			}
			rows = append(rows, append(flagRow(flag), code(config.Variables(flag)...), perCluster))
		}
		out.block("## " + group.title)
		out.table(rows, "Flag", "Default", "Meaning", "Variable", "Per cluster")
	}
	return out.String()
}

func (p *product) kindsPage() string {
	out := newPage("Kinds of event", "These are the fields of each kind's `data`. [Events](../events.md) gives the envelope and the subjects.\n"+
		"In a field's path, `[]` stands for each item of a list and `*` for each key of a map. A time is in RFC 3339.")
	var index []string
	for _, k := range p.kinds {
		index = append(index, fmt.Sprintf("[%s](#%[1]s)", k.name))
	}
	out.block(strings.Join(index, ", "))
	for _, k := range p.kinds {
		out.block("## " + string(k.name))
		out.block(plain(k.description) + fmt.Sprintf("\n[Schema](../../schemas/%s.json), [example](../../schemas/examples/%[1]s.json).", k.name))
		var rows [][]string
		for _, f := range k.fields {
			if strings.HasPrefix(f.path, ".findings[].") {
				continue
			}
			if f.required {
				f.typ += ", required"
			}
			if f.path == ".findings" {
				f.typ = "list of [finding](#finding)"
			}
			rows = append(rows, []string{code(f.path[1:]), f.typ, plain(f.description)})
		}
		out.table(rows, "Field", "Type", "Meaning")
	}
	return out.String()
}

func (p *product) metricsPage() string {
	out := newPage("Metrics", "`rollcall run` serves these at `/metrics` on `--listen`, along with the usual `go_*` and `process_*`.\n"+
		"A process has only those of its roles. The chart has [alerts](../../deploy/chart/files/alerts.yaml) and a\n"+
		"[dashboard](../../deploy/chart/files/dashboard.json) made of them.")
	var rows [][]string
	for _, m := range p.metrics {
		rows = append(rows, []string{code(m.name), m.typ, code(m.labels...), plain(m.help)})
	}
	out.table(rows, "Metric", "Type", "Labels", "Meaning")
	return out.String()
}

package cli

import (
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/cli/printer"
)

// lookSources are the flags that choose a look with no running rollcall.
var lookSources = []string{"once", "filename", "keep-going", "probe"}

// lookSettings matches the settings that say what such a look sees, what it may dial,
// and how it judges. None of them holds a secret.
var lookSettings = regexp.MustCompile(`^(config|kubeconfig|context|all-contexts|cluster-name|cluster-label)$` +
	`|^(rancher|discover|argocd|capi|probe|proxy|cloud|gce|aws|azure)\b` +
	`|^(balancer-mode|check-namespace|condition-rule|cordon-limit|stall-after)$|\b(grace|marker)$`)

// look returns the arguments with which another command sees what --once or -f does
// here, given the values of --cluster. For any other source it is nil.
func (f *sourceFlags) look(clusters []string) *printer.Look {
	if !f.once && len(f.files.paths) == 0 {
		return nil
	}
	look := new(printer.Look)
	if !f.once && len(clusters) == 1 {
		look.Cluster = clusters[0]
	}
	f.flags.Visit(func(flag *pflag.Flag) {
		switch {
		case slices.Contains(lookSources, flag.Name):
			look.Source = append(look.Source, asTyped(flag)...)
		case lookSettings.MatchString(flag.Name):
			look.Settings = append(look.Settings, asTyped(flag)...)
		}
	})
	return look
}

// asTyped returns the arguments that give a flag its value.
func asTyped(flag *pflag.Flag) (args []string) {
	value, name := flag.Value, "--"+flag.Name
	if alias, ok := value.(aliasValue); ok {
		value = alias.Value
	}
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand
	}
	list, isList := value.(pflag.SliceValue)
	switch {
	case isList:
		for _, item := range list.GetSlice() {
			args = append(args, name, item)
		}
		return args
	case flag.NoOptDefVal == "":
		return []string{name, value.String()}
	case flag.NoOptDefVal == value.String():
		return []string{name}
	}
	return []string{name + "=" + value.String()}
}

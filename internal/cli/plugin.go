package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// asPlugin fits the commands to kubectl if the program has a plugin's name, and
// returns the arguments to run.
func (c *cli) asPlugin(root *cobra.Command, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-rollcall":
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	case "kubectl-rollcall":
		c.plugin = true
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: c.program()}
		for cmd := range tree(root) {
			cmd.Example = strings.ReplaceAll(cmd.Example, " rollcall ", " "+c.program()+" ")
		}
	}
	return args[1:]
}

// program returns what the user types to run rollcall.
func (c *cli) program() string {
	if c.plugin {
		return "kubectl rollcall"
	}
	return "rollcall"
}

package printer

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/text"
)

// program begins the commands that reports suggest.
const program = "rollcall"

// Look is what suggested commands must repeat of a look with no running rollcall.
type Look struct {
	// Source holds the arguments that only read commands take, such as --once.
	Source []string
	// Settings holds those that doctor takes too, such as --kubeconfig.
	Settings []string
	// Cluster is the name that --cluster gave to the contents of files, if any.
	Cluster string
}

// Command returns a suggested command as the user would type it. It is empty for one
// that needs a running rollcall, if there is none.
func (p *Printer) Command(line string) string {
	rest, ok := strings.CutPrefix(line, program+" ")
	if !ok {
		return line
	}
	verb, _, _ := strings.Cut(rest, " ")
	var added []string
	if p.DataDir != "" {
		added = []string{"--data-dir", p.DataDir}
	}
	switch look := p.Look; {
	case look == nil:
	case verb == "reconcile" || verb == "resume":
		return ""
	case verb == "doctor":
		added = append(added, look.Settings...)
	case look.Cluster != "" && !strings.Contains(rest, " --cluster "):
		added = slices.Concat([]string{"--cluster", look.Cluster}, look.Source, look.Settings)
	default:
		added = slices.Concat(look.Source, look.Settings)
	}
	if len(added) > 0 {
		rest += " " + text.Shell(added...)
	}
	return p.Program + " " + rest
}

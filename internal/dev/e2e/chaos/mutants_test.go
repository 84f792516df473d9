//go:build unix

package chaos

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
)

// mutant is the product with one line broken.
type mutant struct {
	// violation begins the error that the checker must give.
	violation, fault string
	file, old, new   string
}

func mutants() []mutant {
	return []mutant{
		{"pause ignored", "writes paused", "internal/pool/member/gate.go",
			`role.Name) != nil:`, `role.Name) != nil && false:`},
		{"stale view", "watches expired", "internal/producers/publish/publish.go",
			`return Deleted`, `return Unchanged`},
		{"leaked or missing", "watches expired", "internal/pool/grace/grace.go",
			`return max(0, period-time.Since(c.since[fault]))`, `return period`},
		{"stale results", "watches expired", "internal/pool/member/results.go",
			`return r.set(ctx, kind, name, nil)`, `return nil`},
		{"false page", "writes paused", "workers/healthcheck/own.go",
			`d.report(fault, events.SeverityWarning)`, `d.report(fault, events.SeverityCritical)`},
		{"leak:", "watches expired", "internal/pool/member/reconcile.go",
			`began := time.Now()`, `began := time.Now(); for range 5 { go func() { select {} }() }`},
	}
}

// apply returns the mutant's file with its line broken.
func (m mutant) apply(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(binary.Root(t), m.file))
	if err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		t.Fatalf("%s holds %q %d times, not once: update the mutant", m.file, m.old, n)
	}
	return strings.Replace(string(source), m.old, m.new, 1)
}

// Mutants patch text, so a move or a rename breaks them. This test has no e2e tag,
// and says so long before a chaos run would.
func TestMutantsStillApply(t *testing.T) {
	for _, m := range mutants() {
		t.Run(m.violation, func(t *testing.T) { m.apply(t) })
	}
}

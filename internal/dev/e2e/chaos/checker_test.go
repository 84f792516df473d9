//go:build e2e

package chaos

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
)

var everyMutant = flag.Bool("mutants", false, "try the checker on every broken product, not only the first")

// A checker that cannot fail proves nothing.
func TestCheckerCatchesABrokenProduct(t *testing.T) {
	for i, m := range mutants() {
		if i > 0 && !*everyMutant {
			break
		}
		t.Run(m.violation, func(t *testing.T) {
			r := newRig(t, clustered(), m.build(t), rand.New(rand.NewPCG(*seed, 0)))
			r.patience = 20 * time.Second
			for range 10 {
				if _, err := r.round(clustered().fault(m.fault)); err != nil && strings.HasPrefix(err.Error(), m.violation) {
					t.Logf("caught: %.200s", err)
					return
				} else if err != nil {
					t.Logf("another violation: %.200s", err)
				}
			}
			t.Error("the checker missed it")
		})
	}
}

func (m mutant) build(t *testing.T) string {
	root, dir := binary.Root(t), t.TempDir()
	original, broken := filepath.Join(root, m.file), filepath.Join(dir, "broken.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {original: broken}})
	if err != nil {
		t.Fatal(err)
	}
	for path, content := range map[string]string{broken: m.apply(t), filepath.Join(dir, "overlay.json"): string(overlay)} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	program := filepath.Join(dir, "rollcall")
	binary.Go(t, nil, "build", "-overlay", filepath.Join(dir, "overlay.json"), "-o", program, ".")
	return program
}

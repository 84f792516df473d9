package cli

import (
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/app/config"
)

// Settings are repeated by their prefix, so a new one could be printed unnoticed.
func TestNoSecretIsRepeatedInASuggestedCommand(t *testing.T) {
	mayBeSecret := regexp.MustCompile(`token|secret|password|key|cred|url|notify|nats`)
	harmless := []string{"probe-token-file", "discover-token-server"}
	config.New().Flags().VisitAll(func(flag *pflag.Flag) {
		if lookSettings.MatchString(flag.Name) && mayBeSecret.MatchString(flag.Name) && !slices.Contains(harmless, flag.Name) {
			t.Errorf("the value of --%s would be printed", flag.Name)
		}
	})
}

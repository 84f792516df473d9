package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
)

// NATS says where the stream is.
type NATS struct {
	// URL is empty for the embedded server. It may hold a secret.
	URL                   string
	DataDir               string
	Creds, NKey           string
	Token, User, Password string
	CA, Cert, Key         string
	InboxPrefix           string
}

// Register implements [Group].
func (n *NATS) Register(flags *pflag.FlagSet) {
	flags.StringVar(&n.DataDir, "data-dir", "", "`folder` of the embedded NATS server (default: rollcall in your state folder)")
	for _, row := range []struct {
		value                 *string
		name, variable, usage string
	}{
		{&n.URL, "nats-url", "NATS_URL", "`URL`s of your own NATS servers, in place of the embedded one"},
		{&n.Creds, "nats-creds", "NATS_CREDS", "NATS credentials `file`"},
		{&n.NKey, "nats-nkey", "NATS_NKEY", "NKey seed `file`"},
		{&n.Token, "nats-token", "NATS_TOKEN", "NATS `token`; prefer the variable, as other users can read flags"},
		{&n.User, "nats-user", "NATS_USER", "NATS user `name`"},
		{&n.Password, "nats-password", "NATS_PASSWORD", "NATS `password`; prefer the variable"},
		{&n.CA, "nats-ca", "NATS_CA", "CA `file` that signed the NATS servers' certificates"},
		{&n.Cert, "nats-cert", "NATS_CERT", "client certificate `file` for NATS"},
		{&n.Key, "nats-key", "NATS_KEY", "key `file` of that certificate"},
		{&n.InboxPrefix, "nats-inbox-prefix", "NATS_INBOX_PREFIX", "`subject` under which replies come, for a user confined to one"},
	} {
		flags.StringVar(row.value, row.name, "", row.usage)
		_ = flags.SetAnnotation(row.name, variablesKey, []string{row.variable})
	}
}

// Dir returns the data folder.
func (n *NATS) Dir() (string, error) {
	if n.DataDir != "" {
		return n.DataDir, nil
	}
	state := os.Getenv("XDG_STATE_HOME")
	var err error
	switch {
	case state != "":
	case runtime.GOOS == "windows":
		state, err = os.UserCacheDir() // %LocalAppData%
	case runtime.GOOS == "darwin":
		state, err = os.UserConfigDir() // Application Support
	default:
		state, err = os.UserHomeDir()
		state = filepath.Join(state, ".local", "state")
	}
	if err != nil {
		return "", fmt.Errorf("finding your state folder: %w; name one with --data-dir", err)
	}
	return filepath.Join(state, "rollcall"), nil
}

// Stream holds the settings of the stream itself.
type Stream struct {
	Replicas   int
	MaxBytes   Bytes
	SyncAlways bool
	Retention  time.Duration
	// IncidentRetention is how long the archive keeps things.
	IncidentRetention time.Duration
}

// Register implements [Group].
func (s *Stream) Register(flags *pflag.FlagSet) {
	flags.IntVar(&s.Replicas, "stream-replicas", 0, "copies of the stream in a NATS cluster (default: 1, or what it has)")
	flags.Var(&s.MaxBytes, "stream-max-bytes", "limit of the stream, such as 4Gi (default: 1Gi, or what it has)")
	flags.BoolVar(&s.SyncAlways, "fsync-always", false, "have the embedded server sync each write to disk, not once a second")
	flags.DurationVar(&s.Retention, "retention", 7*24*time.Hour, "how long history is kept")
	// That is a year, and enough to compare a month with the same one a year before.
	flags.DurationVar(&s.IncidentRetention, "incident-retention", 400*24*time.Hour, "how long closed incidents and the record of availability are kept")
}

// Validate checks the ranges.
func (s *Stream) Validate() error {
	switch {
	case s.Replicas < 0 || s.Replicas > 5:
		return errors.New("--stream-replicas must be from 1 to 5")
	case s.Retention < time.Second:
		return errors.New("--retention must be at least 1s")
	case s.IncidentRetention < time.Second:
		return errors.New("--incident-retention must be at least 1s")
	}
	return nil
}

// Bytes is a size, written as in Kubernetes: 1048576, 500M or 4Gi.
type Bytes int64

// Type implements pflag.Value.
func (*Bytes) Type() string { return "size" }

func (b *Bytes) String() string { return resource.NewQuantity(int64(*b), resource.BinarySI).String() }

// Set implements pflag.Value. It also takes 500MB and 4GiB.
func (b *Bytes) Set(text string) error {
	if n := len(text); n > 1 && text[n-1] == 'B' {
		text = text[:n-1]
	}
	quantity, err := resource.ParseQuantity(text)
	size, whole := quantity.AsInt64()
	if !whole {
		size, whole = quantity.Value(), quantity.Value() > 1000
	}
	if err != nil || !whole || size < 0 {
		return errors.New("not a size such as 500M or 4Gi")
	}
	*b = Bytes(size)
	return nil
}

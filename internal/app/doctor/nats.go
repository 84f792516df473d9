package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// NATSError records why NATS could not be reached.
func (c *Checks) NATSError(err error) {
	fix := "Check --nats-url, and that NATS 2.10.23 or later runs there."
	if errors.Is(err, nats.ErrAuthorization) {
		fix = "Pass the right --nats-creds, --nats-nkey, --nats-token or --nats-user."
	}
	c.Add("NATS", Failed, fix, "%v", err)
}

// NATS checks a server, and the stream on it, against the options that run would use.
func (c *Checks) NATS(ctx context.Context, s *stream.Stream, want stream.Options) {
	conn := s.Conn()
	if conn.MaxPayload() < events.MaxEventBytes {
		c.Add("NATS", Failed, "Set max_payload to 1MB, its default.", "version %s takes messages of %d bytes, and an event may have %d",
			conn.ConnectedServerVersion(), conn.MaxPayload(), events.MaxEventBytes)
	} else {
		c.Add("NATS", OK, "", "version %s", conn.ConnectedServerVersion())
	}

	var account *jetstream.AccountInfo
	err := s.Call(ctx, jetstream.DefaultAPIPrefix+"INFO", func(ctx context.Context) (err error) {
		account, err = s.JetStream().AccountInfo(ctx)
		return err
	})
	// A user that is confined to one cluster may not ask about the account.
	if err != nil && !errors.Is(err, stream.ErrRefused) {
		c.Add("JetStream", Failed, "Start the servers with -js or a jetstream block, and enable it for this account. A cluster needs most of its servers up.",
			"%v", err)
		return
	}
	info, err := s.Info(ctx, stream.Events)
	switch {
	case errors.Is(err, stream.ErrNoStream):
		c.Add("JetStream", OK, "", "enabled; rollcall run will create the stream")
	case errors.Is(err, stream.ErrRestoring):
		c.Add("JetStream", Failed, "Wait for it, or run rollcall restore again with the same file.", "a restore of the stream has not finished")
		return
	case err != nil:
		c.Add("JetStream", Failed, "Let this NATS user publish to $JS.API.>, and check that the stream's servers are up.", "%v", err)
		return
	default:
		c.Add("JetStream", OK, "", "stream %s holds %d events", stream.Events, info.State.Msgs)
	}
	if info != nil {
		c.storage(ctx, s)
	}
	c.space(account, info, want)
	if leases, err := s.Info(ctx, stream.Leases); err == nil && info != nil {
		c.consumers(conn.ConnectedServerVersion(), account, info, leases)
		if members, err := lease.ReadRoster(ctx, s, nil); err == nil { // a spoke may not read all of it
			c.heartbeats(members.Live())
		}
	}
	c.archive(ctx, s, account, info)
	c.replicas(conn.ConnectedClusterName() != "", info, want)
}

// space takes nil for an account that may not be read, or a stream yet to be made.
func (c *Checks) space(account *jetstream.AccountInfo, info *jetstream.StreamInfo, want stream.Options) {
	const name = "stream space"
	if info != nil {
		usage := stream.Usage{Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes}
		result, fix := OK, "Raise --stream-max-bytes, shorten --retention, or delete clusters that are gone."
		switch {
		case usage.Full():
			result = Failed
		case usage.Fill() >= view.FillHigh:
			result = Warning
		default:
			fix = ""
		}
		c.Add(name, result, fix, "%s in use, %.0f%% of its limit", mebibytes(usage.Bytes), 100*usage.Fill())
		return
	}
	need := cmp.Or(want.MaxBytes, stream.DefaultMaxBytes) * int64(max(1, want.Replicas))
	if account == nil || account.Limits.MaxStore <= 0 {
		c.Add(name, OK, "", "the stream will reserve %s, and the account shows no limit", mebibytes(need))
		return
	}
	result, fix := OK, ""
	left := account.Limits.MaxStore - int64(max(account.Store, account.ReservedStore))
	if left < need {
		result, fix = Failed, "Raise the account's max_file, or lower --stream-max-bytes."
	}
	c.Add(name, result, fix, "the stream will reserve %s, and the account has %s left", mebibytes(need), mebibytes(left))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func (c *Checks) replicas(clustered bool, info *jetstream.StreamInfo, want stream.Options) {
	const name = "stream replicas"
	copies := max(1, want.Replicas)
	var behind []string
	if info != nil {
		copies = info.Config.Replicas
		for _, peer := range cmp.Or(info.Cluster, &jetstream.ClusterInfo{}).Replicas {
			if peer.Offline || !peer.Current {
				behind = append(behind, peer.Name)
			}
		}
	}
	switch {
	case want.Replicas > 1 && !clustered:
		c.Add(name, Failed, "Point --nats-url at a NATS cluster, or leave --stream-replicas out.",
			"%d are asked for, and this server is in no cluster", want.Replicas)
	case len(behind) > 0:
		c.Add(name, Warning, "Bring those servers back.", "of %d, these are down or behind: %v", copies, behind)
	case copies < want.Replicas:
		c.Add(name, Warning, "Restart rollcall run with these settings, which adds them.", "%d of the %d asked for", copies, want.Replicas)
	case copies == 1 && clustered:
		c.Add(name, Warning, "Pass --stream-replicas 3.", "1, so the stream is down whenever its server is")
	default:
		c.Add(name, OK, "", "%d", copies)
	}
}

// DataFolder checks that the embedded server could store limit bytes in dir,
// which need not exist yet.
func (c *Checks) DataFolder(dir string, limit int64) {
	const name = "data folder"
	existing := dir
	for ; filepath.Dir(existing) != existing; existing = filepath.Dir(existing) {
		if _, err := os.Stat(existing); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	trial, err := os.CreateTemp(existing, ".rollcall-doctor-")
	if err == nil {
		err = errors.Join(trial.Close(), os.Remove(trial.Name()))
	}
	limit = cmp.Or(limit, stream.DefaultMaxBytes)
	switch free, known := freeBytes(existing); {
	case err != nil:
		c.Add(name, Failed, "Pass a --data-dir that this user may write to.", "%s cannot be written: %v", dir, cmp.Or(errors.Unwrap(err), err))
	case known && free == 0:
		c.Add(name, Failed, "Free some space. A running rollcall then goes on by itself.", "the disk of %s is full", dir)
	case known && free < limit:
		c.Add(name, Warning, "Free some space, or lower --stream-max-bytes.",
			"%s has %s free, and the stream may grow to %s", dir, mebibytes(free), mebibytes(limit))
	default:
		c.Add(name, OK, "", "%s is writable", dir)
	}
}

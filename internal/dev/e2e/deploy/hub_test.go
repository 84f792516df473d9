//go:build e2e || lab

package deploy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
)

const deployDir = "../../../../deploy"

// A hub is three NATS servers that run the configuration in deploy/nats, with
// only its addresses and paths changed.
type hub struct {
	t       testing.TB
	dir     string // holds ca.crt, and USER.nk for each user
	url     string
	servers []*server.Server
}

// startHub also sets the stream up, and makes the servers' certificate good for
// any hosts given.
func startHub(t *testing.T, hosts ...string) *hub {
	t.Helper()
	return startHubWith(t, nil, hosts...)
}

// startHubWith adds a user for each of some spokes, as docs/deploy.md says to.
func startHubWith(t testing.TB, spokes []string, hosts ...string) *hub {
	t.Helper()
	h := &hub{t: t, dir: t.TempDir()}
	for _, user := range []string{"hub", "reader", "edge", "edge_agent"} {
		key := must(nkeys.CreateUser())
		t.Setenv(strings.ToUpper(user)+"_NKEY", must(key.PublicKey()))
		h.write(user+".nk", string(must(key.Seed())))
	}
	subnet := fmt.Sprintf("127.%d.%d.", 200+rand.IntN(50), rand.IntN(256))
	addresses := []string{subnet + "1", subnet + "2", subnet + "3"}
	ca := pki.New()
	h.write("ca.crt", string(ca.Cert))
	h.write("servers-ca.crt", string(ca.Cert))
	check(t, ca.Server(append(hosts, addresses...)...).Write(h.path("server")))
	permissions, users := read(t, deployDir, "nats/permissions.conf"), "users: [\n"
	edge := regexp.MustCompile(`(?s)\nSPOKE_EDGE = \{.*?\n\}`).FindString(permissions)
	for _, spoke := range spokes {
		key := must(nkeys.CreateUser())
		h.write(spoke+".nk", string(must(key.Seed())))
		permissions += strings.NewReplacer("edge", spoke, "EDGE", spoke).Replace(edge) + "\n"
		users += fmt.Sprintf("{nkey: %s, permissions: $SPOKE_%s}\n", must(key.PublicKey()), spoke)
	}
	h.write("permissions.conf", permissions)

	for _, address := range addresses {
		t.Setenv("NATS_NAME", "n"+strings.TrimPrefix(address, subnet))
		h.write("server.conf", strings.NewReplacer(
			"users: [", users, "0.0.0.0", address, "/etc/nats", h.dir, "/var/lib/nats", h.path(address),
			"nats-1.example.com", addresses[0], "nats-2.example.com", addresses[1], "nats-3.example.com", addresses[2],
		).Replace(read(t, deployDir, "nats/server.conf")))
		h.servers = append(h.servers, startNATS(t, h.path("server.conf")))
	}
	h.url = "tls://" + addresses[0] + ":4222"
	eventually.NoError(t, func() error {
		if !slices.ContainsFunc(h.servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == 3 }) {
			return errors.New("the NATS servers have no leader that knows all three")
		}
		return nil
	})
	// A new stream elects a leader of its own, which can take longer than a command waits.
	options := h.options("hub")
	options.Replicas = 3
	eventually.NoError(t, func() error {
		s, err := stream.Connect(t.Context(), options)
		if err != nil {
			return err
		}
		defer s.Close()
		return s.Ensure(t.Context())
	})
	return h
}

func startNATS(t testing.TB, config string) *server.Server {
	t.Helper()
	opts, err := server.ProcessConfigFile(config)
	check(t, err)
	opts.NoSigs = true
	s, err := server.NewServer(opts)
	check(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(eventually.Timeout) {
		t.Fatalf("NATS did not start with %s", config)
	}
	return s
}

// options connect as a user of the configuration.
func (h *hub) options(user string) stream.Options {
	inbox := "_INBOX_" + strings.TrimSuffix(user, "_agent")
	if user == "hub" {
		inbox = ""
	}
	return stream.Options{URL: h.url, CA: h.path("ca.crt"), NKey: h.path(user + ".nk"), InboxPrefix: inbox}
}

func (h *hub) connect(user string) *stream.Stream {
	h.t.Helper()
	s, err := stream.Connect(h.t.Context(), h.options(user))
	check(h.t, err)
	h.t.Cleanup(s.Close)
	return s
}

// as adds to a command line the flags of a user of the configuration.
func (h *hub) as(user string, args ...string) []string {
	o := h.options(user)
	return append(args, "--nats-url="+o.URL, "--nats-ca="+o.CA, "--nats-nkey="+o.NKey, "--nats-inbox-prefix="+o.InboxPrefix)
}

// get returns a function that runs "rollcall get" as the read-only user.
func (h *hub) get(args ...string) func() proc.Result {
	return func() proc.Result {
		return binary.Run(h.t, h.as("reader", append([]string{"get", "--output=json"}, args...)...)...)
	}
}

func (h *hub) path(name string) string { return filepath.Join(h.dir, name) }

func (h *hub) write(name, text string) { check(h.t, os.WriteFile(h.path(name), []byte(text), 0o600)) }

// An item holds the fields of "rollcall get" that these tests read, of any kind.
type item struct {
	Cluster, Name, Verdict, Reason, Role, Message string
	Partitions                                    int
}

// awaitItems waits until the lines made of get's items are those wanted, in
// any order. An empty line is left out.
func awaitItems(t *testing.T, get func() proc.Result, line func(item) string, want ...string) {
	t.Helper()
	slices.Sort(want)
	eventually.NoError(t, func() error {
		items, err := binary.Decode[item](get())
		var got []string
		for _, i := range items {
			if line(i) != "" {
				got = append(got, line(i))
			}
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

func verdict(i item) string { return i.Cluster + "/" + i.Name + " " + i.Verdict }
func reason(i item) string  { return i.Cluster + "/" + i.Name + " " + i.Reason }

func read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for calls that only a broken machine can fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

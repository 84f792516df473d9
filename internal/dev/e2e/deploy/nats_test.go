//go:build e2e

package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/agent"
	simcri "github.com/rollcall/rollcall/internal/sim/cri"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/archive"
)

const nodes = "--filename=testdata/nodes.yaml"

func name(i item) string { return i.Cluster + "/" + i.Name }

func TestNATSConfinesEachUser(t *testing.T) {
	h := startHub(t)
	binary.Await(t, 0, "", h.as("hub", "publish", nodes, "--cluster=other")...)
	if config := h.servers[0].JetStreamConfig(); !config.SyncAlways {
		t.Error("the servers do not sync each write")
	}

	for user, subjects := range map[string][]string{
		"edge": {
			"rollcall.v1.other.node.a", "rollcall.v1._fleet.pause.self", "rollcall.v1.edge.pause.self", "rollcall.v1.edge.checkspec.x",
			"rollcall.ctl.other.nodeprobe", "$KV.ROLLCALL.other.claim.watch.0", "$KV.ROLLCALL._fleet.member.x",
			"$JS.API.CONSUMER.CREATE.ROLLCALL", "$JS.API.CONSUMER.CREATE.ROLLCALL.x", "$JS.API.CONSUMER.DURABLE.CREATE.ROLLCALL.x",
			"$JS.API.CONSUMER.CREATE.ROLLCALL.x.rollcall.v1.other.>", "$JS.API.CONSUMER.CREATE.ROLLCALL.x.rollcall.v1.*.node.>",
			"$JS.API.CONSUMER.CREATE.ROLLCALL.x.rollcall.v1.>", "$JS.API.CONSUMER.CREATE.KV_ROLLCALL.x.$KV.ROLLCALL.other.>",
			"$JS.API.CONSUMER.NAMES.ROLLCALL", "$JS.API.DIRECT.GET.ROLLCALL", "$JS.API.DIRECT.GET.ROLLCALL.rollcall.v1.other.node.a",
			"$JS.API.DIRECT.GET.KV_ROLLCALL.$KV.ROLLCALL.other.claim.watch.0", "$JS.API.STREAM.MSG.GET.ROLLCALL",
			"$JS.API.STREAM.PURGE.ROLLCALL", "$JS.API.STREAM.PURGE.KV_ROLLCALL", "$JS.API.STREAM.MSG.DELETE.ROLLCALL",
			"$JS.API.STREAM.UPDATE.ROLLCALL", "$JS.API.STREAM.DELETE.ROLLCALL",
			"rollcall.archive.edge.book", "$JS.API.DIRECT.GET.ROLLCALL_ARCHIVE.rollcall.archive.other.book",
			"$JS.API.CONSUMER.CREATE.ROLLCALL_ARCHIVE.x.rollcall.archive.*.book",
		},
		"edge_agent": {"rollcall.v1.edge.node.a", "rollcall.v1.other.runtime.a", "$JS.API.CONSUMER.CREATE.ROLLCALL.x.rollcall.v1.edge.>"},
		"reader":     {"rollcall.v1.other.node.a", "rollcall.ctl.other.nodeprobe", "$KV.ROLLCALL.other.claim.watch.0", "$JS.API.STREAM.PURGE.ROLLCALL"},
		"hub":        {"$JS.API.STREAM.DELETE.ROLLCALL"},
	} {
		s := h.connect(user)
		for _, subject := range subjects {
			err := s.Call(t.Context(), subject, func(ctx context.Context) error {
				_, err := s.Conn().RequestWithContext(ctx, subject, nil)
				return err
			})
			if !errors.Is(err, stream.ErrRefused) {
				t.Errorf("%s sent to %s: %v, want a refusal", user, subject, err)
			}
		}
	}

	t.Run("a spoke cannot listen in", func(t *testing.T) {
		o := h.options("edge")
		conn, err := nats.Connect(o.URL, nats.Timeout(eventually.Timeout), nats.RootCAs(o.CA), must(nats.NkeyOptionFromSeed(o.NKey)),
			nats.PermissionErrOnSubscribe(true), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		check(t, err)
		defer conn.Close()
		for _, subject := range []string{"rollcall.v1.other.>", "$KV.ROLLCALL.other.>", "rollcall.ctl.other.>", "_INBOX.>"} {
			if _, err := must(conn.SubscribeSync(subject)).NextMsg(eventually.Timeout); !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("subscribing to %s: %v, want a refusal", subject, err)
			}
		}
	})

	t.Run("a refusal is a clear message", func(t *testing.T) {
		for _, tc := range []struct {
			args []string
			want string
		}{
			{h.as("edge", "get", "nodes", "--cluster=other"), "may not publish to $JS.API.CONSUMER.CREATE"},
			{h.as("edge", "get", "nodes"), "may not publish to $JS.API.CONSUMER.CREATE"},
			{h.as("edge", "publish", nodes, "--cluster=other"), "lacks a permission"},
			{h.as("edge", "run", "nodeprobe", "--cluster=other", "--listen=127.0.0.1:0"), "lacks a permission"},
			{append(h.as("edge", "get", "nodes", "--cluster=edge"), "--nats-inbox-prefix=_INBOX"), "check --nats-inbox-prefix"},
			{h.as("reader", "pause"), "may not publish to rollcall.v1._fleet.pause"},
		} {
			binary.Await(t, 2, regexp.QuoteMeta(tc.want), tc.args...)
		}
	})

	t.Run("the hub keeps the archive, and the others read it", func(t *testing.T) {
		hub := h.connect("hub")
		opened := time.Now().Add(-time.Hour).UTC()
		id := opened.Format("20060102-150405") + "-abcdef"
		for name, payload := range map[string]events.Payload{
			"a": events.Node{Created: opened},
			id:  events.Incident{Reason: "KubeletDown", Severity: events.SeverityCritical, Confirmed: true, Opened: opened, Closed: opened.Add(time.Minute)},
		} {
			must(hub.Publish(t.Context(), events.Changed("test", "edge", name, payload)))
		}
		keeper := archive.Keeper{Archive: archive.Archive{Stream: hub}, Retention: 48 * time.Hour}
		eventually.NoError(t, func() error { return keeper.Update(t.Context()) })
		binary.Await(t, 0, "retired", h.as("hub", "delete", "cluster", "edge", "--yes")...)

		for _, user := range []string{"reader", "edge"} {
			for want, args := range map[string][]string{
				"edge +unknown": {"availability"}, id: {"get", "incidents"}, "# Post-mortem": {"explain", "incident", id, "-o", "markdown"},
			} {
				r := binary.Await(t, 0, want, h.as(user, append(args, "--cluster=edge")...)...)
				if strings.Contains(r.Stdout+r.Stderr, "could not be read") {
					t.Errorf("%s ran %s:\n%s%s", user, args, r.Stdout, r.Stderr)
				}
			}
		}
	})

	t.Run("smaller settings are reported and shrink nothing", func(t *testing.T) {
		p := binary.Start(t, h.as("hub", "run", "capability", "--listen=127.0.0.1:0", "--stream-replicas=1", "--stream-max-bytes=10Mi")...)
		p.WaitFor(`(?s)max bytes is 1073741824, not 10485760.*replicas is 3, not 1.*"running"`)
		info, err := h.connect("hub").Info(t.Context(), stream.Events)
		check(t, err)
		if info.Config.MaxBytes != 1<<30 || info.Config.Replicas != 3 {
			t.Errorf("the stream now has %d bytes and %d replicas", info.Config.MaxBytes, info.Config.Replicas)
		}
	})

	t.Run("a reader can serve the API and take a backup", func(t *testing.T) {
		api := serve(t, nil, h.as("reader", "api")...)
		proc.Output(t, binary.Command(t, h.as("reader", "backup", h.path("backup.gz"))...))
		eventually.NoError(t, func() error {
			resp, err := http.Get(api.url + "/readyz")
			if err == nil && resp.StatusCode != http.StatusOK {
				err = errors.New(resp.Status)
			}
			return err
		})
		if body := fetch(t, api.url+"/api/v1/nodes", http.StatusOK); !strings.Contains(body, "uid-a") {
			t.Errorf("the API lists %s", body)
		}
		if r := api.Stop(); r.Code != 0 || strings.Contains(strings.ToLower(r.Stderr), "permission") {
			t.Errorf("exit code %d:\n%s", r.Code, r.Stderr)
		}
	})

	awaitItems(t, h.get("nodes"), name, "other/a", "other/b")
}

// A consumer may live on another server than its reader, whose server learns
// of it a moment after the reader does.
func TestNATSClusterServesEveryRead(t *testing.T) {
	h := startHub(t)
	binary.Await(t, 0, "", h.as("hub", "publish", nodes, "--cluster=other")...)
	s := h.connect("reader")
	for i := range 300 {
		read := 0
		err := s.History(t.Context(), stream.Query{Kind: events.KindNode}, func(*events.Record) error { read++; return nil })
		if err != nil || read != 2 {
			t.Errorf("read %d gave %d events and %v", i, read, err)
		}
	}
}

func TestNATSLetsTheHubNotify(t *testing.T) {
	var notices atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notices.Add(1) }))
	defer receiver.Close()
	h := startHub(t)
	p := binary.Start(t, h.as("hub", "run", "triage", "notify", "--listen=127.0.0.1:0", "--notify-after=0s", "--notify-webhook="+receiver.URL)...)
	p.WaitFor(`"running"`)

	err := h.connect("hub").Append(t.Context(), &nats.Msg{Subject: "rollcall.v1.other.node.a", Data: []byte("not an event")})
	check(t, err)
	eventually.NoError(t, func() error {
		if notices.Load() == 0 {
			return errors.New("no notice of the invalid event has come")
		}
		return nil
	})
	proc.Output(t, binary.Command(t, h.as("hub", "delete", "cluster", "other", "--yes")...))
	if log := p.Stop().Stderr; strings.Contains(strings.ToLower(log), "permission") {
		t.Errorf("NATS refused the hub something:\n%s", log)
	}
}

func TestNATSLetsAnAgentReportAndAnswer(t *testing.T) {
	h, api := startHub(t), apiserver.Start(t)
	render(t, "spoke", spoke, "--set=agent.enabled=true").apply(api)
	var runtime simcri.Runtime
	check(t, runtime.Start(t.Context(), h.path("cri")))
	defer runtime.Stop()

	p := binary.Start(t, h.as("edge_agent", "agent", "--cluster-name=edge", "--node-name=a", "--cri-endpoint="+h.path("cri"),
		"--kubeconfig="+api.ServiceAccount("spoke", "rollcall-agent"))...)
	prober := h.connect("edge")
	eventually.NoError(t, func() error {
		if _, err := (agent.Asker{Conn: prober.Conn()}).Runtime(t.Context(), "edge", "a"); err != nil {
			return err
		}
		record, err := prober.Last(t.Context(), events.Ref{Cluster: "edge", Kind: events.KindRuntime, Name: "a"})
		if err == nil && record == nil {
			err = errors.New("the agent has published nothing")
		}
		return err
	})
	if log := strings.ToLower(p.Stop().Stderr); strings.Contains(log, "permission") || strings.Contains(log, "forbidden") {
		t.Errorf("the agent was refused something:\n%s", log)
	}
}

func TestNATSCredentials(t *testing.T) {
	files := &hub{t: t, dir: t.TempDir()}
	ca := pki.New()
	check(t, errors.Join(ca.Write(files.path("ca")), ca.Server("127.0.0.1").Write(files.path("server")), ca.Client("me").Write(files.path("me"))))
	user := must(nkeys.CreateUser())
	files.write("me.nk", string(must(user.Seed())))

	operator, account, system := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	accountClaims, systemClaims := jwt.NewAccountClaims(must(account.PublicKey())), jwt.NewAccountClaims(must(system.PublicKey()))
	accountClaims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1}
	userToken := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
	files.write("me.creds", string(must(jwt.FormatUserConfig(userToken, must(user.Seed())))))
	files.write("operator.jwt", must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)))

	for sort, tc := range map[string]struct {
		config string
		flags  []string
	}{
		"token":    {`authorization {token: "open-sesame"}`, []string{"--nats-token=open-sesame"}},
		"password": {`authorization {user: me, password: "open-sesame"}`, []string{"--nats-user=me", "--nats-password=open-sesame"}},
		"NKey":     {fmt.Sprintf(`authorization {users: [{nkey: %s}]}`, must(user.PublicKey())), []string{"--nats-nkey=" + files.path("me.nk")}},
		"credentials file": {
			fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}", files.path("operator.jwt"),
				systemClaims.Subject, must(systemClaims.Encode(operator)), accountClaims.Subject, must(accountClaims.Encode(operator))),
			[]string{"--nats-creds=" + files.path("me.creds")},
		},
		"client certificate": {
			fmt.Sprintf(`tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true}`, files.path("server.crt"), files.path("server.key"), files.path("ca.crt")),
			[]string{"--nats-ca=" + files.path("ca.crt"), "--nats-cert=" + files.path("me.crt"), "--nats-key=" + files.path("me.key")},
		},
	} {
		t.Run(sort, func(t *testing.T) {
			files.write("server.conf", fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream {store_dir: %q}\n%s\n", t.TempDir(), tc.config))
			url := "--nats-url=" + startNATS(t, files.path("server.conf")).ClientURL()

			if r := binary.Run(t, "get", "nodes", url); r.Code != 2 || !strings.Contains(r.Stderr, "connecting to NATS") {
				t.Errorf("with no credential: exit code %d and %q", r.Code, r.Stderr)
			}
			proc.Output(t, binary.Command(t, append([]string{"publish", nodes, "--cluster=c", url}, tc.flags...)...))
			awaitItems(t, func() proc.Result {
				return binary.Run(t, append([]string{"get", "nodes", "--output=json", url}, tc.flags...)...)
			}, name, "c/a", "c/b")
		})
	}
}

//go:build e2e

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/stream"
)

// serveNATS is the argument with which this test binary is a NATS server.
const serveNATS = "serve-nats"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveNATS {
		opts, err := server.ProcessConfigFile(os.Args[2])
		if err != nil {
			server.PrintAndDie(err.Error())
		}
		s, err := server.NewServer(opts)
		if err != nil {
			server.PrintAndDie(err.Error())
		}
		s.ConfigureLogger()
		s.Start()
		s.WaitForShutdown()
		return
	}
	m.Run()
}

// natsCluster is three servers, each a process.
type natsCluster struct {
	t       *testing.T
	servers []*natsServer
}

type natsServer struct {
	name, addr, config string
	disk               *disk.Disk
	process            *proc.Process
}

func startNATS(t *testing.T) *natsCluster {
	c := &natsCluster{t: t}
	routes := []string{proc.FreeAddr(t), proc.FreeAddr(t), proc.FreeAddr(t)}
	for i, route := range routes {
		s := &natsServer{name: fmt.Sprint("nats-", i), addr: proc.FreeAddr(t), config: filepath.Join(t.TempDir(), "nats.conf")}
		s.disk = disk.Small(t, diskBytes)
		// Servers do not advertise each other, or clients would get round their links.
		config := fmt.Sprintf(`server_name: %s
			listen: %q
			jetstream { store_dir: %q, max_file_store: 10GB, sync_interval: always }
			cluster { name: chaos, listen: %q, no_advertise: true, routes: ["nats://%s"] }`,
			s.name, s.addr, s.disk.Dir, route, strings.Join(routes, `", "nats://`))
		if err := os.WriteFile(s.config, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		c.start(s)
		c.servers = append(c.servers, s)
	}
	return c
}

func (c *natsCluster) start(s *natsServer) {
	self, err := os.Executable()
	if err != nil {
		c.t.Fatal(err)
	}
	s.process = proc.Start(c.t, proc.Command(c.t, self, serveNATS, s.config))
	s.process.WaitFor("Server is ready")
}

func (c *natsCluster) url() string {
	var urls []string
	for _, s := range c.servers {
		urls = append(urls, "nats://"+s.addr)
	}
	return strings.Join(urls, ",")
}

// connect returns the stream, with a replica on each server.
func (c *natsCluster) connect() (s *stream.Stream) {
	eventually.NoError(c.t, func() (err error) {
		if s, err = stream.Connect(c.t.Context(), stream.Options{URL: c.url(), Replicas: 3, MaxBytes: 16 << 20}); err == nil {
			c.t.Cleanup(s.Close)
			err = s.Ensure(c.t.Context())
		}
		return err
	})
	return s
}

func TestReadsWorkWhileAServerIsDead(t *testing.T) {
	c := startNATS(t)
	s := c.connect()
	c.servers[0].process.Kill()
	eventually.NoError(t, func() error {
		_, err := s.Publish(t.Context(), events.Changed("test", "prod", "n", events.Node{}))
		return err
	})
	read := func() error { _, err := s.Snapshot(t.Context(), stream.Scope{}); return err }
	eventually.NoError(t, read) // until the servers have agreed on who places consumers
	for range 12 {
		if err := read(); err != nil {
			t.Fatal(err)
		}
	}
}

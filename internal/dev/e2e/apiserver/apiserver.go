//go:build unix

// Package apiserver runs a real kube-apiserver and etcd on loopback for one test.
//
// RBAC and Pod Security admission are on. No controller runs: nothing marks a
// Node unknown, collects garbage or makes EndpointSlices. The server's node
// proxy dials whatever address a Node holds, so give Nodes 127.x addresses.
//
// It needs etcd, kube-apiserver and kubectl on PATH.
package apiserver

import (
	"errors"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// A Server is a running API server. Its embedded client is an administrator.
type Server struct {
	*Client

	// URL stays the same across restarts.
	URL string

	ca        *pki.Authority
	keys      string // the folder of WriteKeys
	args      []string
	etcd, api *proc.Process
	grants    int
}

// Start returns once the server is ready, and stops it when the test ends.
// Flags go to kube-apiserver, after those of this package.
func Start(tb testing.TB, flags ...string) *Server {
	tb.Helper()
	dir, addr := tb.TempDir(), proc.FreeAddr(tb)
	host, port, _ := net.SplitHostPort(addr)
	s := &Server{URL: "https://" + addr, ca: pki.New(), keys: dir}
	if err := WriteKeys(dir, s.ca, host); err != nil {
		tb.Fatal(err)
	}

	store, peer := "http://"+proc.FreeAddr(tb), "http://"+proc.FreeAddr(tb)
	s.etcd = proc.Start(tb, proc.Command(tb, "etcd", EtcdFlags(filepath.Join(dir, "etcd"), store, peer)...))
	s.args = append(Flags(dir, store, host, port),
		"--authorization-mode=RBAC",
		"--endpoint-reconciler-type=none",            // it refuses to advertise loopback
		"--service-cluster-ip-range=127.96.0.0/16",   // even a cluster IP stays on this machine
		"--disable-admission-plugins=ServiceAccount", // it waits for accounts that only a controller makes
	)
	s.args = append(s.args, flags...)

	s.launch(tb)
	return s
}

func (s *Server) launch(tb testing.TB) {
	tb.Helper()
	s.Client = NewClient(tb, s.KubeconfigAt(tb, s.URL), nil, func(name string, args ...string) *exec.Cmd {
		return proc.Command(tb, name, args...)
	})
	s.Restart()
}

// Replica starts another API server on the same etcd.
func (s *Server) Replica() *Server {
	s.tb.Helper()
	addr := proc.FreeAddr(s.tb)
	_, port, _ := net.SplitHostPort(addr)
	replica := &Server{URL: "https://" + addr, ca: s.ca, keys: s.keys, etcd: s.etcd}
	replica.args = append(slices.Clone(s.args), "--secure-port="+port)
	replica.launch(s.tb)
	return replica
}

// KubeconfigAt returns the path of an administrator's kubeconfig for a URL that leads to the server.
func (s *Server) KubeconfigAt(tb testing.TB, url string) string {
	tb.Helper()
	return writeKubeconfig(tb, Kubeconfig(url, s.ca, s.ca.Client("admin", "system:masters")))
}

// Pid returns the API server's process ID.
func (s *Server) Pid() int { return s.api.Pid() }

// Kill ends the API server with SIGKILL, so connections are refused. etcd keeps its data.
func (s *Server) Kill() { s.api.Kill() }

// Freeze suspends the API server, so connections stay open and nothing answers.
func (s *Server) Freeze() { s.api.Freeze() }

// Thaw resumes a frozen API server.
func (s *Server) Thaw() { s.api.Thaw() }

// Etcd returns the server's etcd, to freeze and thaw.
func (s *Server) Etcd() *proc.Process { return s.etcd }

// Authority returns the authority that the server and its clients trust.
func (s *Server) Authority() *pki.Authority { return s.ca }

// ServeWith replaces the server's certificate, which it takes up without a restart.
func (s *Server) ServeWith(pair pki.Pair) { s.must(pair.Write(filepath.Join(s.keys, "serving"))) }

// Restart kills the API server if it runs, starts it on the same address and
// data, and returns once it is ready.
func (s *Server) Restart() {
	s.tb.Helper()
	if s.api != nil {
		s.api.Kill()
	}
	// It exits if its own start-up takes too long, as on a busy machine it can.
	for range 3 {
		s.api = proc.Start(s.tb, proc.Command(s.tb, "kube-apiserver", s.args...))
		if s.awaitReady() {
			return
		}
	}
	s.tb.Fatal("the API server or etcd ended while starting")
}

// awaitReady also waits for the objects that the server makes by itself, so that
// none appears during a test. It reports false if the server or etcd ends first.
func (s *Server) awaitReady() bool {
	s.tb.Helper()
	ended := func() bool { return s.api.Exited() || s.etcd.Exited() }
	for _, path := range []string{
		"/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/kube-node-lease", "/api/v1/namespaces/default/services/kubernetes",
	} {
		eventually.NoError(s.tb, func() error {
			if ended() {
				return nil
			}
			return s.Do(http.MethodGet, path, nil, nil)
		})
	}
	return !ended()
}

// WriteKeys stores in dir the keys that [Flags] names, for a server at hosts.
func WriteKeys(dir string, ca *pki.Authority, hosts ...string) error {
	return errors.Join(
		ca.Write(filepath.Join(dir, "ca")),
		ca.Server(hosts...).Write(filepath.Join(dir, "serving")),
		ca.Client("tokens").Write(filepath.Join(dir, "tokens")),
	)
}

// Flags are the kube-apiserver flags that this package and the lab share.
func Flags(keys, etcd, host, port string) []string {
	return []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--client-ca-file=" + filepath.Join(keys, "ca.crt"),
		"--tls-cert-file=" + filepath.Join(keys, "serving.crt"),
		"--tls-private-key-file=" + filepath.Join(keys, "serving.key"),
		"--service-account-issuer=https://" + net.JoinHostPort(host, port),
		"--service-account-key-file=" + filepath.Join(keys, "tokens.key"),
		"--service-account-signing-key-file=" + filepath.Join(keys, "tokens.key"),
		"--kubelet-preferred-address-types=InternalIP", // a host name would be looked up in DNS
	}
}

// EtcdFlags configure one etcd member whose data need not survive the machine.
func EtcdFlags(data, clientURL, peerURL string) []string {
	return []string{
		"--data-dir=" + data,
		"--unsafe-no-fsync",
		"--logger=zap",
		"--log-level=warn",
		"--listen-client-urls=" + clientURL,
		"--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
	}
}

package kubelet

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Node is one simulated machine.
type Node struct {
	Name           string
	Kubelet, Proxy *Daemon

	token       string
	credentials atomic.Int64
	delay       atomic.Int64 // a time.Duration
}

func newNode(name string, authority *Authority, token string) (*Node, error) {
	certificate, err := authority.Issue(name)
	if err != nil {
		return nil, err
	}
	n := &Node{Name: name, token: token}
	n.Kubelet = &Daemon{
		handler: http.HandlerFunc(n.serveKubelet),
		tls:     &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
	}
	n.Proxy = &Daemon{handler: http.HandlerFunc(n.serveProxy)}
	return n, nil
}

func (n *Node) start(addr netip.Addr, proxyPort int) error {
	// The proxy goes first, so that the kubelet cannot be given its port.
	n.Proxy.addr = netip.AddrPortFrom(addr, uint16(proxyPort))
	if err := n.Proxy.Revive(); err != nil {
		return err
	}
	n.Kubelet.addr = netip.AddrPortFrom(addr, 0)
	return n.Kubelet.Revive()
}

// Address is the node's InternalIP.
func (n *Node) Address() string { return n.Kubelet.Addr().Addr().String() }

// Event returns the node as a producer would publish it, Ready.
func (n *Node) Event() events.Node {
	return events.Node{
		UID:         "uid-" + n.Name,
		Addresses:   []events.Address{{Type: "InternalIP", Address: n.Address()}},
		KubeletPort: n.Kubelet.Port(),
		Ready:       events.StatusTrue,
	}
}

// Kill kills both daemons.
func (n *Node) Kill() {
	n.Kubelet.Kill()
	n.Proxy.Kill()
}

// Freeze freezes both daemons, which is how a machine that is off looks.
func (n *Node) Freeze() {
	n.Kubelet.Freeze()
	n.Proxy.Freeze()
}

// Credentials counts the requests to either daemon that carried one.
func (n *Node) Credentials() int64 { return n.credentials.Load() }

func (n *Node) countCredential(r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		n.credentials.Add(1)
	}
}

// Delay makes the kubelet take this long over each answer, as a distant one does.
func (n *Node) Delay(d time.Duration) { n.delay.Store(int64(d)) }

func (n *Node) serveKubelet(w http.ResponseWriter, r *http.Request) {
	time.Sleep(time.Duration(n.delay.Load()))
	n.countCredential(r)
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case token == "" || token != n.token:
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
	case r.URL.Path != "/healthz":
		http.NotFound(w, r)
	case n.Kubelet.failing.Load():
		http.Error(w, "[+]ping ok\n[+]log ok\n[-]syncloop failed: reason withheld\nhealthz check failed", http.StatusInternalServerError)
	default:
		_, _ = fmt.Fprint(w, "ok")
	}
}

func (n *Node) serveProxy(w http.ResponseWriter, r *http.Request) {
	n.countCredential(r)
	now, ok := time.Now().UTC(), !n.Proxy.failing.Load()
	body := map[string]any{"lastUpdated": now, "currentTime": now, "healthy": ok}
	switch r.URL.Path {
	case "/healthz":
		body["nodeEligible"] = true
	case "/livez":
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(body)
}

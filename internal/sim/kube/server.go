// Package kube simulates a Kubernetes API server on loopback: get, list, watch
// and simple writes of any resource, with faults on demand. It speaks JSON, and
// protobuf for a list of Leases. It validates nothing and runs no controllers.
package kube

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Server is one cluster's API server. It is safe for concurrent use.
type Server struct {
	mu      sync.Mutex
	http    *http.Server
	served  chan struct{} // closed once http has let go of its port
	address string
	version string

	tables   map[string]*table // by resource.group
	revision int64
	oldest   int64         // a watch from before this revision has expired
	wake     chan struct{} // closed and replaced by every change but a write

	frozen   bool
	unready  []string // the checks of /readyz that fail
	failing  map[string]int
	requests map[string]int
}

// Start serves a cluster that holds only the Namespace kube-system, on a free
// loopback port, until [Server.Close].
func Start() (*Server, error) {
	s := &Server{
		version: "v1.34.3", wake: make(chan struct{}),
		tables: map[string]*table{}, failing: map[string]int{}, requests: map[string]int{},
	}
	if err := s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}`); err != nil {
		return nil, err
	}
	// Below the ephemeral range, no outgoing connection takes the port during an outage.
	var err error
	for range 100 {
		s.address = fmt.Sprint("127.0.0.1:", 12000+rand.IntN(18000))
		err = s.Restart()
		if err == nil {
			return s, nil
		}
	}
	return nil, err
}

// Close drops every connection and refuses new ones, as a killed server does.
// Objects can still be changed through the methods.
func (s *Server) Close() {
	s.mu.Lock()
	server, served := s.http, s.served
	s.http = nil
	s.mu.Unlock()
	if server != nil {
		_ = server.Close() // only reports the listener's close
		<-served
	}
}

// Restart serves again on the same port after [Server.Close].
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.http != nil {
		return errors.New("the simulated API server is already running")
	}
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return fmt.Errorf("starting a simulated API server: %w", err)
	}
	server, served := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}, make(chan struct{})
	s.http, s.served = server, served
	go func() {
		defer close(served)
		_ = server.Serve(listener) // ends with Close
	}()
	return nil
}

// URL returns the server's address.
func (s *Server) URL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "http://" + s.address
}

// Config returns a client configuration for the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.URL(), QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
}

// WriteKubeconfig writes a kubeconfig with a context for each server. The
// first by name is the current one.
func WriteKubeconfig(path string, servers map[string]*Server) error {
	config := clientcmdapi.NewConfig()
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		config.Clusters[name] = &clientcmdapi.Cluster{Server: servers[name].URL()}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name}
		if config.CurrentContext == "" {
			config.CurrentContext = name
		}
	}
	return clientcmd.WriteToFile(*config, path)
}

// SetVersion sets the gitVersion that /version gives.
func (s *Server) SetVersion(version string) {
	s.change(func() { s.version = version })
}

// Freeze makes the server accept connections and answer nothing, until
// [Server.Thaw].
func (s *Server) Freeze() { s.change(func() { s.frozen = true }) }

// Thaw ends a freeze.
func (s *Server) Thaw() { s.change(func() { s.frozen = false }) }

// Fail answers every request for a resource, such as "nodes" or
// "leases.coordination.k8s.io", with this HTTP status, and ends its watches.
// The resource "*" means every request. Status 0 ends the fault. A 429 asks
// the client to retry after 2 s.
func (s *Server) Fail(resource string, status int) {
	s.change(func() { s.failing[resource] = status })
}

// FailReadyz makes these checks of /readyz fail, and no others.
func (s *Server) FailReadyz(checks ...string) {
	s.change(func() { s.unready = checks })
}

// Expire ends every watch with "410 Gone", so that clients must list again.
func (s *Server) Expire() {
	s.change(func() {
		s.revision++
		s.oldest = s.revision
	})
}

// Requests returns how many requests had this verb (get, list, watch, create,
// update, patch or delete) and resource.
func (s *Server) Requests(verb, resource string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[verb+" "+resource]
}

// change runs f under the lock, and wakes all that wait.
func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.wake)
	s.wake = make(chan struct{})
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

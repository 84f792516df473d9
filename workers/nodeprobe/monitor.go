package nodeprobe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
)

const (
	// askEvery is how often an agent that reports no trouble is asked.
	askEvery = 10 * time.Second
	// agentSilenceLimit is how long an agent's last answer counts once it is silent.
	// Agents are asked over NATS, and this outlasts a short outage.
	agentSilenceLimit = 15 * time.Second
)

// monitor holds one target's connections, and the current result of each part.
// Only the node's own key uses it, except for answeredAt, closedAt and close.
type monitor struct {
	*worker
	name   string
	target target
	parts  parts
	// targetFrom is the last version of the node that is known to give target.
	targetFrom *events.Node
	// judged is the evidence behind the last verdict that was published.
	judged evidence

	kubelet, proxy nodes.Link // proxy is nil if it is not probed
	proxyAddr      netip.AddrPort
	// kubeletAt and proxyAt begin the sentences about each.
	kubeletAt, proxyAt string
	// answeredAt is when the kubelet's port last answered, in Unix nanoseconds.
	answeredAt atomic.Int64
	// probedAt is when the last probe ended, and closedAt when a connection was last
	// closed under the monitor, in Unix nanoseconds.
	probedAt time.Time
	closedAt atomic.Int64

	agent struct {
		record             *events.Record
		asked, silentSince time.Time
	}
}

// parts is the result of each part of a node, before they are judged together.
type parts struct {
	kubelet, proxy, runtime events.ProbePart
	// certificate and clock are as the kubelet's last reply showed them. They stay
	// while it is down, or each restart would end their findings.
	certificate, clock events.ProbePart
}

func (w *worker) newMonitor(name string, t target, last *events.Probe) *monitor {
	m := &monitor{worker: w, name: name, target: t, kubeletAt: "The kubelet at " + t.kubelet.String()}
	if last != nil {
		m.parts = parts{last.Kubelet, last.KubeProxy, last.Runtime, last.Certificate, last.Clock}
	}
	// A closed connection starts a probe at once. The limit is for a server that
	// hangs up after every answer.
	earlyProbes := rate.NewLimiter(rate.Every(w.Interval), 2)
	closed := func() {
		m.closedAt.Store(time.Now().UnixNano())
		if earlyProbes.Allow() {
			w.Queue.Add(nodeKey(name))
		}
	}
	m.kubelet = w.Network.Link(nodes.Endpoint{Node: name, Addr: t.kubelet, TLS: true, Kubelet: true}, closed)
	if w.ProxyPort != 0 {
		m.proxyAddr = netip.AddrPortFrom(t.kubelet.Addr(), w.ProxyPort)
		m.proxyAt = "kube-proxy at " + m.proxyAddr.String()
		m.proxy = w.Network.Link(nodes.Endpoint{Node: name, Addr: m.proxyAddr}, closed)
	}
	return m
}

// answeredJustBefore reports whether the kubelet answered this very process
// shortly before t. A stored verdict would not do: it may be from another day
// and another network.
func (m *monitor) answeredJustBefore(t time.Time) bool {
	return t.Sub(time.Unix(0, m.answeredAt.Load())) < time.Minute+2*m.Interval
}

func (m *monitor) close() {
	m.kubelet.Close()
	if m.proxy != nil {
		m.proxy.Close()
	}
}

// probe checks the parts side by side, so that one that hangs delays no other.
func (m *monitor) probe(ctx context.Context, node *events.Node) parts {
	var others sync.WaitGroup
	if m.proxy == nil || !runsProxy(node) {
		m.parts.proxy = events.ProbePart{}
	} else {
		others.Go(func() {
			m.parts.proxy = debounce(ctx, m.parts.proxy, m.FailAfter, func() events.ProbePart { return m.checkProxy(ctx, node) })
		})
	}
	if record := m.View.Get(events.KindRuntime, m.name); record == nil || m.Agents == nil {
		m.parts.runtime = events.ProbePart{}
	} else if m.agentDue(ctx, record) {
		others.Go(func() { m.askAgent(ctx, record) })
	}
	m.parts.kubelet = debounce(ctx, m.parts.kubelet, m.FailAfter, func() events.ProbePart { return m.checkKubelet(ctx, node) })
	others.Wait()
	return m.parts
}

func (m *monitor) checkKubelet(ctx context.Context, node *events.Node) events.ProbePart {
	sent := time.Now()
	reply, err := m.kubelet.Get(ctx, "/healthz")
	part := readKubelet(m.kubeletAt, reply, err)
	if part.Reason == reasonUnreachable {
		return m.confirmTimeout(ctx, part)
	}
	if part.Reason != reasonNotSent {
		m.answeredAt.Store(time.Now().UnixNano())
	}
	if virtual(node) {
		if part.Reason == reasonUnexpected {
			return pass(reasonKubeletServing, m.kubeletAt+" is serving. Its health was not read, as a virtual kubelet reports none.")
		}
		return part // several virtual nodes may share one certificate
	}
	isNode := func(name string) bool { return m.View.Get(events.KindNode, name) != nil }
	if other := certificateHolder(m.name, node, reply.Certificate, isNode); other != "" {
		m.kubelet.Close() // a kept connection would show this certificate for good
		m.parts.certificate, m.parts.clock = events.ProbePart{}, events.ProbePart{}
		return unknown(reasonWrongMachine, fmt.Sprintf(
			"%s has the certificate of %q: the address has passed to another machine, or the certificate was copied from one.",
			m.kubeletAt, excerpt(other)))
	}
	if err == nil {
		m.parts.certificate = readCertificate(reply.Certificate)
		m.parts.clock = readClock(m.parts.clock, reply.Date, sent, time.Now())
	}
	return part
}

// confirmTimeout returns timeout only if the path to the cluster's nodes works.
// It runs after every miss: otherwise an outage of the path that ended between two
// misses would be blamed on the node.
func (m *monitor) confirmTimeout(ctx context.Context, timeout events.ProbePart) events.ProbePart {
	if m.index.alone() {
		// The only witness is the node's own kube-proxy, and only for a kubelet
		// that has been reached before: a firewall may let just one port through.
		reached := m.answeredAt.Load() != 0 || m.parts.kubelet.Outcome != events.OutcomeUnknown && m.parts.kubelet.Outcome != ""
		if reached && m.proxy != nil {
			switch err := m.tryProxy(ctx); {
			case errors.Is(err, nodes.ErrStarved):
				return unreadable(m.kubeletAt, nodes.Reply{}, err)
			case reachable(err):
				return timeout
			}
		}
		return unknown(reasonBlind, timeout.Message+" There is no other node to try, so the fault may be the prober's.")
	}
	witness, err := m.witness(ctx)
	if err != nil {
		return unreadable(m.kubeletAt, nodes.Reply{}, err)
	}
	if witness != "" {
		workers.Step(ctx, "Tried other nodes: %s answers, so the prober is not blind.", excerpt(witness))
		return timeout
	}
	return unknown(reasonBlind, timeout.Message+" No other node answers either, so the fault may be the prober's.")
}

// tryProxy asks the node's kube-proxy over a new connection.
func (m *monitor) tryProxy(ctx context.Context) error {
	link := m.Network.Link(nodes.Endpoint{Node: m.name, Addr: m.proxyAddr}, nil)
	defer link.Close()
	_, err := link.Get(ctx, "/healthz")
	return err
}

// checkProxy looks for a witness only after the first of a run of timeouts. Where
// a firewall drops the port, that run never ends.
func (m *monitor) checkProxy(ctx context.Context, node *events.Node) events.ProbePart {
	part := m.askProxy(ctx, node)
	if part.Reason != reasonProxyHung || m.parts.proxy.Reason == reasonProxyHung {
		return part
	}
	witness, err := m.witness(ctx)
	if err != nil {
		return unreadable(m.proxyAt, nodes.Reply{}, err)
	}
	if witness == "" {
		return unknown(reasonBlind, "Neither kube-proxy nor any kubelet answers, so the fault may be the prober's.")
	}
	return part
}

func (m *monitor) askProxy(ctx context.Context, node *events.Node) events.ProbePart {
	var live nodes.Reply
	health, err := m.proxy.Get(ctx, "/healthz")
	if err == nil && health.Status == http.StatusServiceUnavailable {
		live, err = m.proxy.Get(ctx, "/livez")
	}
	return readProxy(m.proxyAt, node, health, live, err)
}

func (m *monitor) agentDue(ctx context.Context, record *events.Record) bool {
	well := m.parts.runtime.Outcome == events.OutcomePass && m.agent.silentSince.IsZero()
	return !well || record != m.agent.record || time.Since(m.agent.asked) >= askEvery || workers.Requested(ctx)
}

// askAgent does not debounce the answer, as the agent has done its own retrying.
func (m *monitor) askAgent(ctx context.Context, record *events.Record) {
	m.agent.record, m.agent.asked = record, time.Now()
	asking, cancel := context.WithTimeout(ctx, m.FailAfter)
	defer cancel()
	runtime, err := m.Agents.Runtime(asking, m.Cluster, m.name)
	part := readRuntime(runtime, err)
	workers.Step(ctx, "%s", part.Message)
	switch {
	case err == nil:
		m.agent.silentSince = time.Time{}
	case m.agent.silentSince.IsZero():
		m.agent.silentSince = m.agent.asked
	}
	if err == nil || m.parts.runtime.Outcome == "" || time.Since(m.agent.silentSince) >= agentSilenceLimit {
		m.parts.runtime = part
	}
}

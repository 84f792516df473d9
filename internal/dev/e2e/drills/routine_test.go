//go:build lab

package drills

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// noExcuse is for drills about old nodes. Every Node of a drill is new, which
// would excuse a part that has never been well.
const noExcuse = "--maintenance-grace=0s"

// routineEvents happen in every cluster, and need nobody.
var routineEvents = []drill{
	{name: "kured reboots three nodes in turn, with its annotation", want: noPage, onLab: func(c *realCluster) {
		c.start()
		for _, node := range zoneA {
			c.annotate(node, object{kuredAnnotation: time.Now().Format(time.RFC3339)})
			c.cordon(node, true)
			c.powerOff(node)
			c.pause(wait)
			c.powerOn(node)
			c.cordon(node, false)
			c.annotate(node, object{kuredAnnotation: nil})
		}
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "kured reboots a node, and leaves only a cordon", want: noPage, quick: true, onLab: func(c *realCluster) {
		c.start()
		c.cordon("node1", true)
		c.pause(4 * time.Second) // the drain
		c.reboot("node1")
		c.cordon("node1", false)
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "a node shuts down gracefully, and comes back", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.announceShutdown("node1")
		c.reboot("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "OpenShift updates a node", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.annotate("node1", object{machineConfig + "state": "Working", machineConfig + "currentConfig": "old", machineConfig + "desiredConfig": "new"})
		c.reboot("node1")
		c.annotate("node1", object{machineConfig + "state": "Done", machineConfig + "currentConfig": "new"})
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "AKS reboots a node for a scheduled event", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.report("node1", "VMEventScheduled", corev1.ConditionTrue)
		c.reboot("node1")
		c.report("node1", "VMEventScheduled", corev1.ConditionFalse)
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "GKE replaces a node in an upgrade", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.join("node4")
		c.revive("node4", kubeProxy)
		c.label("node1", "operation.gke.io/type", "drain")
		c.terminate("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "AWS takes back a spot machine", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.taint("node1", "aws-node-termination-handler/spot-itn", "spot-itn-1")
		c.terminate("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "GKE takes back a spot machine", want: noPage, quick: true, onLab: func(c *realCluster) {
		c.label("node1", "cloud.google.com/gke-spot", "true")
		c.start()
		c.announceShutdown("node1")
		c.terminate("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "Karpenter consolidates a node", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.taint("node1", "karpenter.sh/disrupted", "")
		c.terminate("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "the autoscaler removes three nodes, a whole zone", want: noPage, quick: true, nodes: 6, onLab: func(c *realCluster) {
		c.start()
		c.scaleDown(zoneB...)
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "the autoscaler adds three nodes, which take a minute to start", want: noPage, quick: true, onLab: func(c *realCluster) {
		c.start()
		for _, node := range zoneB {
			c.join(node)
		}
		c.pause(longEnough)
		for _, node := range zoneB {
			c.revive(node, kubeProxy)
		}
		c.awaitHealthy()
		c.saw("ProxyDown")
	}},
	{name: "a new node's kube-proxy comes 15 s after its kubelet", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.join("node4")
		c.awaitCondition("node4", corev1.NodeReady, corev1.ConditionTrue)
		c.pause(15 * time.Second)
		c.revive("node4", kubeProxy)
		c.awaitHealthy()
		c.saw("ProxyDown")
	}},
	{name: "a kubelet restarts in 6 s", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.restart("node1", kubelet, 6*time.Second)
		c.awaitHealthy()
		c.saw("KubeletDown")
	}},
	{name: "containerd restarts in 10 s on three nodes in turn, under the agent", want: noPage, onLab: func(c *realCluster) {
		c.start()
		for _, node := range zoneA {
			c.startAgent(node)
		}
		for _, node := range zoneA {
			c.restart(node, containerd, 10*time.Second)
		}
		c.awaitHealthy()
		c.saw("RuntimeDown")
	}},
	{name: "kube-proxy is rolled out to three nodes", want: noPage, quick: true, onLab: func(c *realCluster) {
		c.start()
		for _, node := range zoneA {
			c.restart(node, kubeProxy, 12*time.Second)
		}
		c.awaitHealthy()
		c.saw("ProxyDown")
	}},
	{name: "a kubelet restarts three times on patch day", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.flap("node1")
		c.pause(wait + 10*time.Second)
		c.saw("NodeFlapping")
	}},
	{name: "a node's network drops out for 10 s", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.drop(lab.AllPackets, "node1")
		c.pause(10 * time.Second)
		c.reconnect("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
	{name: "OVN answers 503 for a minute, while its pod is replaced", want: noPage, onLab: func(c *realCluster) {
		var terminating atomic.Bool
		c.kill("node1", kubeProxy)
		// A killed process reads as ended before its last thread has let go of the port.
		var listener net.Listener
		eventually.NoError(c.t, func() (err error) {
			listener, err = c.lab.Host("node1").ListenOn(":10256")
			return err
		})
		ovn := http.NewServeMux() // it has no /livez
		ovn.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
			if terminating.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprintf(w, `{"lastUpdated": %[1]q,"currentTime": %[1]q}`, time.Now())
		})
		c.serveOn(listener, ovn)
		c.start()
		terminating.Store(true)
		c.pause(longEnough)
		terminating.Store(false)
		c.awaitHealthy()
		c.saw("ProxyTerminating")
	}},
	{name: "a control-plane node never serves port 10256", want: noPage, onLab: func(c *realCluster) {
		c.label("node1", "node-role.kubernetes.io/control-plane", "")
		c.kill("node1", kubeProxy)
		c.start(noExcuse)
		c.pause(longEnough)
		c.awaitHealthy()
	}},
	{name: "a virtual kubelet has no health check", want: noNotice, onAPIServer: func(c *simulatedCluster) {
		c.addNodes(zoneA...)
		virtual := c.addNode("virtual", map[string]string{"type": "virtual-kubelet"})
		virtual.Proxy.Kill()
		c.replaceKubelet(virtual, http.NotFound)
		c.start(noExcuse)
		c.pause(longEnough)
		c.awaitHealthy()
	}},
	{name: "the API server answers 429 for 10 s", want: noPage, onLab: throttleBriefly},
	{name: "a credential plugin takes 14 s to refresh", want: noPage, onLab: refreshSlowly},
	{name: "rollcall restarts during a planned reboot", want: noPage, onLab: func(c *realCluster) {
		c.start()
		c.announceShutdown("node1")
		c.powerOff("node1")
		c.awaitCondition("node1", corev1.NodeReady, corev1.ConditionUnknown) // the only marker is gone now
		c.restartRollcall()
		c.pause(wait + 10*time.Second)
		c.powerOn("node1")
		c.awaitHealthy()
		c.saw("KubeletUnreachable")
	}},
}

func (c *realCluster) scaleDown(nodes ...string) {
	for _, node := range nodes {
		c.taint(node, autoscalerTaint, fmt.Sprint(time.Now().Unix()))
	}
	c.terminate(nodes...)
}

// flap restarts a kubelet three times.
func (c *realCluster) flap(node string) {
	for range 3 {
		c.kill(node, kubelet)
		c.await("nodes?reason=KubeletDown", func(items []item) bool { return len(items) == 1 })
		c.pause(4 * time.Second)
		c.revive(node, kubelet)
		c.awaitHealthy()
		c.pause(4 * time.Second)
	}
}

// throttleBriefly puts a front before the API server, which ends the watches and refuses every request.
func throttleBriefly(c *realCluster) {
	target, err := url.Parse(c.api.Config.Host)
	c.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(c.api.Config)
	c.must(err)
	forward.ErrorLog = log.New(io.Discard, "", 0) // it reports each watch that ends

	var throttling, refused atomic.Bool
	front := c.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !throttling.Load() {
			forward.ServeHTTP(w, r)
			return
		}
		refused.Store(true)
		w.Header().Set("Retry-After", "4")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	}))
	c.editKubeconfig(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		*cluster = clientcmdapi.Cluster{Server: front.URL}
	})

	c.start()
	throttling.Store(true)
	front.CloseClientConnections()
	eventually.True(c.t, "a request is refused", refused.Load)
	c.pause(10 * time.Second)
	throttling.Store(false)
	c.pause(wait)
	c.awaitHealthy()
}

// slowPlugin gives out a token for 10 s at a time. It is slow once, if it finds the file "slow".
const slowPlugin = `#!/bin/sh
cd "$(dirname "$0")"
if [ -e slow ]; then sleep 14; rm slow; fi
cat <<END
{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
 "status": {"token": "$1", "expirationTimestamp": "$(date --utc --date '10 seconds' +%FT%TZ)"}}
END
`

func refreshSlowly(c *realCluster) {
	c.api.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: drill},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: default}]}`)
	c.editKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion:      "client.authentication.k8s.io/v1",
			InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Command:         c.writeFile("plugin", slowPlugin),
			Args:            []string{c.api.Kubectl("create", "token", "default")},
		}}
	})

	c.start()
	slow := c.writeFile("slow", "")
	eventually.True(c.t, "the plugin has been slow", func() bool {
		_, err := os.Stat(slow)
		return err != nil
	})
	c.pause(wait)
	c.awaitHealthy()
}

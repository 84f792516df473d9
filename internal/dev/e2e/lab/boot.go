//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// The lab's addresses come from 198.18.0.0/15, which RFC 2544 sets aside for tests.
const (
	labRange     = "198.18.0.0/15"
	serviceRange = "198.18.128.0/24"
	apiServiceIP = "198.18.128.1"
	apiPort      = "6443"
)

// PodRange holds the addresses of all pods.
const PodRange = "198.19.0.0/16"

func (l *Lab) boot(ctx context.Context, opts Options) error {
	for _, step := range []func(context.Context, Options) error{
		l.createHosts, l.connectHosts, l.writeCredentials, l.startAPIServer,
		l.startRuntimes, l.startControllers, l.startNodes, l.awaitNodes,
	} {
		if err := step(ctx, opts); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) createHosts(_ context.Context, opts Options) error {
	err := l.Host(ControlPlane).create(opts.Detach)
	for n := 1; n <= opts.Nodes && err == nil; n++ {
		err = l.Host(fmt.Sprint("node", n)).create(opts.Detach)
	}
	return err
}

// connectHosts joins every node to a bridge on the control plane. No link is
// ever in the machine's own namespace, and no host gets a default route.
func (l *Lab) connectHosts(context.Context, Options) error {
	cp := l.Host(ControlPlane)
	plans := map[string][]string{
		cp.Name: {"link add lab0 up type bridge", "address add " + cp.IP() + "/24 dev lab0"},
	}
	for _, node := range l.Nodes() {
		pid, err := node.initPid()
		if err != nil {
			return err
		}
		plans[cp.Name] = append(plans[cp.Name],
			fmt.Sprintf("link add %s up master lab0 type veth peer name eth0 netns %d", node.Name, pid))
		plans[node.Name] = []string{
			"link set eth0 up",
			"address add " + node.IP() + "/24 dev eth0",
			"route add " + serviceRange + " dev eth0", // a packet must be routable before kube-proxy's rules rewrite it
		}
	}
	for _, h := range l.hosts() { // the control plane is first
		for _, node := range l.Nodes() {
			if node.Name != h.Name {
				plans[h.Name] = append(plans[h.Name], "route add "+node.PodRange()+" via "+node.IP())
			}
		}
		cmd := h.Command("ip", "-batch", "-") // not Enter: the plan holds the machine's process ids
		cmd.Stdin = strings.NewReader(strings.Join(plans[h.Name], "\n") + "\n")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("connecting %s: %w: %s", h.Name, err, out)
		}
	}
	return nil
}

func (l *Lab) writeCredentials(context.Context, Options) error {
	ca, cp := pki.New(), l.Host(ControlPlane)
	users := map[string]pki.Pair{
		l.Kubeconfig():                           ca.Client("admin", "system:masters"),
		cp.kubeconfig("kube-controller-manager"): ca.Client("system:kube-controller-manager"),
		cp.kubeconfig("kube-scheduler"):          ca.Client("system:kube-scheduler"),
	}
	for _, node := range l.Nodes() {
		users[node.kubeconfig("kubelet")] = ca.Client("system:node:"+node.Name, "system:nodes")
		users[node.kubeconfig("kube-proxy")] = ca.Client("system:kube-proxy")
	}
	errs := []error{
		apiserver.WriteKeys(l.dir, ca, cp.IP(), apiServiceIP),
		ca.Client("kube-apiserver", "system:masters").Write(l.path("to-kubelet")),
	}
	for path, user := range users {
		errs = append(errs, clientcmd.WriteToFile(apiserver.Kubeconfig("https://"+cp.IP()+":"+apiPort, ca, user), path))
	}
	return errors.Join(errs...)
}

// Authority returns the cluster's CA.
func (l *Lab) Authority() (*pki.Authority, error) { return pki.Load(l.path("ca")) }

// RenewAPIServer gives the API server a certificate from ca, which it reads within a moment.
func (l *Lab) RenewAPIServer(ca *pki.Authority) error {
	return ca.Server(l.Host(ControlPlane).IP(), apiServiceIP).Write(l.path("serving"))
}

func (l *Lab) startAPIServer(context.Context, Options) error {
	const store = "http://127.0.0.1:2379"
	cp := l.Host(ControlPlane)
	return errors.Join(
		cp.install("etcd", apiserver.EtcdFlags("/var/lib/etcd", store, "http://127.0.0.1:2380")...),
		cp.install("kube-apiserver", append(apiserver.Flags(l.dir, store, cp.IP(), apiPort),
			"--authorization-mode=Node,RBAC",
			"--enable-admission-plugins=NodeRestriction",
			"--service-cluster-ip-range="+serviceRange,
			"--kubelet-client-certificate="+l.path("to-kubelet.crt"),
			"--kubelet-client-key="+l.path("to-kubelet.key"),
		)...),
	)
}

func (l *Lab) startControllers(ctx context.Context, opts Options) error {
	cp := l.Host(ControlPlane)
	if err := cp.await(ctx, "kubectl", "get", "--raw=/readyz"); err != nil {
		return err
	}
	elect := fmt.Sprint("--leader-elect=", opts.LeaderElection)
	return errors.Join(
		cp.install("kube-scheduler", "--kubeconfig="+cp.kubeconfig("kube-scheduler"), elect, "--secure-port=0"),
		cp.install("kube-controller-manager", "--kubeconfig="+cp.kubeconfig("kube-controller-manager"), elect, "--secure-port=0",
			"--use-service-account-credentials",
			"--service-account-private-key-file="+l.path("tokens.key"),
			"--root-ca-file="+l.path("ca.crt"),
			"--cluster-signing-cert-file="+l.path("ca.crt"),
			"--cluster-signing-key-file="+l.path("ca.key"),
			"--flex-volume-plugin-dir=/var/lib/flexvolume", // the default lies on the read-only root
		),
	)
}

func (l *Lab) awaitNodes(ctx context.Context, _ Options) error {
	cp := l.Host(ControlPlane)
	for _, node := range l.Nodes() {
		// A node's last taint goes when the controller manager has seen it Ready.
		const untainted = `taints=$(kubectl get node "$0" --output='jsonpath={.spec.taints}') && echo "$taints" && test -z "$taints"`
		if err := cp.await(ctx, "sh", "-c", untainted, node.Name); err != nil {
			return err
		}
		if err := node.await(ctx, "busybox", "wget", "-qO-", "http://127.0.0.1:10256/healthz"); err != nil {
			return err
		}
	}
	return cp.await(ctx, "kubectl", "get", "configmap/kube-root-ca.crt", "serviceaccount/default") // every pod mounts both
}

// await runs a program on the host until it succeeds.
func (h *Host) await(ctx context.Context, name string, args ...string) error {
	return eventually.Poll(ctx, func() error { return h.run("", name, args...) })
}

func (h *Host) kubeconfig(component string) string { return h.path(component + ".kubeconfig") }

// PodRange holds the addresses of a node's pods.
func (h *Host) PodRange() string { return "198.19." + h.number() + ".0/24" }

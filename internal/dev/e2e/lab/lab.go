//go:build linux

// Package lab runs a real Kubernetes cluster, kubelets and all, in private
// namespaces that have no route out.
//
//	cp     198.18.0.1    etcd, kube-apiserver, kube-controller-manager, kube-scheduler
//	nodeN  198.18.0.1N   containerd, kubelet, kube-proxy; pods in 198.19.N.0/24
//
// Services are in 198.18.128.0/24. There is no cloud controller, and no DNS until [DNS] is applied.
// Every node holds the busybox image [AppImage].
//
// It needs root and cgroup v1. Tests use [Start]; "task lab" uses [Up].
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ControlPlane is the name of the host that runs the API server.
const ControlPlane = "cp"

// marker is a file that only a lab's folder holds. It keeps [Lab.Down] from
// removing any other.
const marker = ".rollcall-lab"

// Options shape a lab. The zero value is a good one.
type Options struct {
	// Nodes is between 1 and 9. Zero means 2.
	Nodes int
	// ProxyMode is kube-proxy's: iptables, the default, or nftables.
	ProxyMode string
	// LeaderElection makes the scheduler and the controller manager hold Leases,
	// as in a real cluster. They then end if the API server is away for 10 s.
	LeaderElection bool
	// Detach lets the lab outlive this process.
	Detach bool
}

// A Lab is a cluster whose whole state lies in one folder, so any process can open it.
type Lab struct {
	dir string
}

// Up starts a lab in dir, which must not exist, and returns once pods can be
// scheduled. If it fails, it leaves nothing behind.
func Up(ctx context.Context, dir string, opts Options) (*Lab, error) {
	opts.Nodes, opts.ProxyMode = cmp.Or(opts.Nodes, 2), cmp.Or(opts.ProxyMode, "iptables")
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := check(dir, opts); err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, fmt.Errorf("a lab needs a new folder: %w", err)
	}
	l := &Lab{dir: dir}
	if err := os.WriteFile(l.path(marker), nil, 0o600); err != nil {
		return nil, err
	}
	if err := l.boot(ctx, opts); err != nil {
		logs := l.logs()
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, logs), l.Down())
	}
	return l, nil
}

// Open returns the lab that [Up] made in dir.
func Open(dir string) (*Lab, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Lab{dir: dir}
	if _, err := os.Stat(l.path(marker)); err != nil {
		return nil, fmt.Errorf("no lab in %s", dir)
	}
	return l, nil
}

// Down ends every process of the lab, and removes its cgroups and its folder.
func (l *Lab) Down() error {
	var errs []error
	for _, h := range l.hosts() {
		errs = append(errs, h.destroy())
	}
	if err := errors.Join(errs...); err != nil {
		return err // the folder stays, so that Down can be tried again
	}
	return os.RemoveAll(l.dir)
}

// Kubeconfig is the path of the administrator's credentials. They work only on a host.
func (l *Lab) Kubeconfig() string { return l.path("kubeconfig") }

// Host returns [ControlPlane] or nodeN.
func (l *Lab) Host(name string) *Host { return &Host{Name: name, lab: l} }

// Nodes returns the hosts that run a kubelet, in order.
func (l *Lab) Nodes() []*Host {
	return slices.DeleteFunc(l.hosts(), func(h *Host) bool { return h.Name == ControlPlane })
}

// Import loads an image archive into every node's runtime.
func (l *Lab) Import(archive []byte) error {
	for _, h := range l.Nodes() {
		if err := h.run(string(archive), "ctr", "--namespace=k8s.io", "images", "import", "-"); err != nil {
			return err
		}
	}
	return nil
}

// logs returns the last lines that each component wrote.
func (l *Lab) logs() string {
	var out strings.Builder
	paths, _ := filepath.Glob(l.path("hosts", "*", "*.log"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		lines := strings.Split(strings.TrimSpace(string(text)), "\n")
		for _, line := range lines[max(0, len(lines)-4):] {
			fmt.Fprintf(&out, "%s: %.300s\n", strings.TrimPrefix(path, l.path("hosts")+"/"), line)
		}
	}
	return out.String()
}

func (l *Lab) hosts() []*Host {
	entries, _ := os.ReadDir(l.path("hosts")) // absent until the first host is made
	hosts := make([]*Host, 0, len(entries))
	for _, entry := range entries {
		hosts = append(hosts, l.Host(entry.Name()))
	}
	return hosts
}

func (l *Lab) path(elem ...string) string { return filepath.Join(l.dir, filepath.Join(elem...)) }

// Supported says why this machine cannot run a lab, whatever is installed on it.
func Supported() error {
	const cannot = "this machine cannot run the lab"
	if os.Geteuid() != 0 {
		return errors.New(cannot + ": it needs root")
	}
	if err := unix.Access("/sys/fs/cgroup/memory/tasks", unix.W_OK); err != nil {
		return fmt.Errorf("%s: it needs cgroup v1, mounted for writing (/sys/fs/cgroup/memory: %w)", cannot, err)
	}
	trial := exec.Command("true")
	trial.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if err := trial.Run(); err != nil {
		return fmt.Errorf("%s: it needs the right to create namespaces (%w)", cannot, err)
	}
	return nil
}

// check refuses what would otherwise fail late and obscurely.
func check(dir string, opts Options) error {
	if err := Supported(); err != nil {
		return err
	}
	const longestSocket = 107
	switch {
	case opts.Nodes < 1 || opts.Nodes > 9:
		return fmt.Errorf("a lab has 1 to 9 nodes, not %d", opts.Nodes)
	case opts.ProxyMode != "iptables" && opts.ProxyMode != "nftables":
		return fmt.Errorf("the proxy mode is iptables or nftables, not %q", opts.ProxyMode)
	case len((&Lab{dir: dir}).Host("node1").CRISocket()) > longestSocket:
		return fmt.Errorf("%s is too long a path for the sockets under it", dir)
	}
	for _, hidden := range []string{"/run/", "/var/lib/", "/var/log/", "/dev/"} {
		if strings.HasPrefix(dir, hidden) {
			return fmt.Errorf("each host has a %s of its own, which would hide %s", hidden, dir)
		}
	}
	var missing []string
	for program := range strings.FieldsSeq(`etcd kube-apiserver kube-controller-manager kube-scheduler
		kubelet kube-proxy kubectl containerd ctr runc buildah busybox ip iptables nft nsenter unshare setsid`) {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, program)
		}
	}
	if cniDir() == "" {
		missing = append(missing, "the CNI plugins")
	}
	if len(missing) > 0 {
		return fmt.Errorf("the lab needs %s (CONTRIBUTING.md says how to install them)", strings.Join(missing, ", "))
	}
	return nil
}

func cniDir() string {
	for _, dir := range []string{"/usr/lib/cni", "/opt/cni/bin", "/usr/libexec/cni"} {
		if _, err := os.Stat(filepath.Join(dir, "host-local")); err == nil {
			return dir
		}
	}
	return ""
}

//go:build linux

package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// The images on every node. Nothing can be pulled, so pods need imagePullPolicy: Never.
const (
	// AppImage is busybox. By default it serves "hello" on port 8080, and ends on SIGTERM.
	AppImage = "lab.invalid/app:1"
	// NextAppImage is [AppImage] under another tag, for a change of spec.
	NextAppImage = "lab.invalid/app:2"

	sandboxImage = "lab.invalid/pause:1"
)

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
  disable_apparmor = true
  restrict_oom_score_adj = true # lowering a score takes a capability that root may lack
  sandbox_image = %q
  cni = { bin_dir = %q, conf_dir = %q }
`

const cniConfig = `{
  "name": "lab",
  "cniVersion": "1.0.0",
  "plugins": [
    {
      "type": "bridge",
      "isGateway": true,
      "hairpinMode": true,
      "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": %q}]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}`

const kubeletConfig = `kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
# The other defaults are kubeadm's too: no anonymous requests, webhook
# authorization and a self-signed serving certificate.
authentication:
  x509:
    clientCAFile: %q
resolvConf: ""
clusterDNS: [` + dnsServiceIP + `]
clusterDomain: cluster.local
volumePluginDir: /var/lib/volumeplugins

# Change nothing on the machine, and keep the limits that were inherited.
protectKernelDefaults: true
oomScoreAdj: %s
maxOpenFiles: %d

# The machine's swap, memory and disk are not the lab's concern.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard:
  imagefs.available: 0%%
  memory.available: 0%%
  nodefs.available: 0%%
`

func (l *Lab) startRuntimes(ctx context.Context, _ Options) error {
	for _, h := range l.Nodes() {
		err := errors.Join(
			os.Mkdir(h.path("cni"), 0o700),
			os.WriteFile(h.path("cni", "lab.conflist"), fmt.Appendf(nil, cniConfig, h.PodRange(), labRange), 0o600),
			os.WriteFile(h.path("containerd.toml"), fmt.Appendf(nil, containerdConfig, sandboxImage, cniDir(), h.path("cni")), 0o600),
			h.install("containerd", "--config="+h.path("containerd.toml")),
		)
		if err != nil {
			return err
		}
		if err := h.await(ctx, "test", "-S", h.CRISocket()); err != nil {
			return err
		}
	}
	if err := l.importBusybox("sleep 1000000", sandboxImage); err != nil {
		return err
	}
	return l.importBusybox("httpd -f -p 8080 -h /www", AppImage, NextAppImage)
}

func (l *Lab) startNodes(ctx context.Context, opts Options) error {
	score, err := os.ReadFile("/proc/self/oom_score_adj")
	if err != nil {
		return err
	}
	score = bytes.TrimSpace(score)
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	config := l.path("kubelet.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, kubeletConfig, l.path("ca.crt"), score, files.Max), 0o600); err != nil {
		return err
	}
	for _, h := range l.Nodes() {
		if err := h.install("kubelet", "--config="+config, "--kubeconfig="+h.kubeconfig("kubelet"), "--node-ip="+h.IP()); err != nil {
			return err
		}
	}
	for _, h := range l.Nodes() {
		// kube-proxy learns its address from the Node.
		if err := l.Host(ControlPlane).await(ctx, "kubectl", "get", "node", h.Name); err != nil {
			return err
		}
		err := h.install("kube-proxy",
			"--kubeconfig="+h.kubeconfig("kube-proxy"),
			"--proxy-mode="+opts.ProxyMode,
			"--cluster-cidr="+PodRange,
			"--oom-score-adj="+string(score),
			"--conntrack-max-per-core=0", // the size of the table is the whole machine's
		)
		if err != nil {
			return err
		}
	}
	return nil
}

package cri

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Action is what a kubelet would do with a container.
type Action string

// Actions.
const (
	Keep    Action = "keep"
	Restart Action = "restart"
	// Stop is for a container that its Pod no longer wants.
	Stop Action = "stop"
	// Undecided means that the evidence allows both keep and restart.
	Undecided Action = "unknown"
	// Skip is for a container that was not compared.
	Skip Action = "skip"
)

// Outcome is an action and why.
type Outcome struct {
	Action  Action `json:"action"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Kubelet says which hash a kubelet computes.
type Kubelet int

// Generations of kubelet.
const (
	// AnyKubelet leaves it to the recorded hashes to tell.
	AnyKubelet Kubelet = iota
	// LegacyKubelet is 1.30 or earlier.
	LegacyKubelet
	// ModernKubelet is 1.31 or later.
	ModernKubelet
)

// ParseKubelet reads a version such as v1.31.4-gke.1. Empty gives [AnyKubelet].
func ParseKubelet(version string) (Kubelet, error) {
	if version == "" {
		return AnyKubelet, nil
	}
	var major, minor uint
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &major, &minor); err != nil || major == 0 {
		return AnyKubelet, fmt.Errorf("%q is not a Kubernetes version such as 1.31 or v1.31.4", version)
	}
	if major == 1 && minor < 31 {
		return LegacyKubelet, nil
	}
	return ModernKubelet, nil
}

// Expect returns what a kubelet that is given these Pods would do with each of
// the listing's containers, in their order. Pods are matched by namespace and
// name. A hash is a mismatch only if the kubelet is known to be modern: from
// the argument, or because it wrote a modern hash for a running container.
func Expect(listing Listing, pods []corev1.Pod, kubelet Kubelet) []Outcome {
	e := expectation{
		kubelet: kubelet,
		pods:    map[podName]*corev1.Pod{},
		newest:  map[instance]Container{},
		stopped: map[string]bool{},
	}
	for i := range pods {
		pod := &pods[i]
		e.pods[podName{cmp.Or(pod.Namespace, "default"), pod.Name}] = pod
	}
	for _, s := range listing.Sandboxes {
		e.stopped[s.ID] = !s.Ready
	}
	for _, c := range listing.Containers {
		if newest, ok := e.newest[instanceOf(c)]; !ok || newer(c, newest) {
			e.newest[instanceOf(c)] = c
		}
		if e.kubelet == AnyKubelet && c.State == Running && e.hashedImage(c) != "" {
			e.kubelet = ModernKubelet
		}
	}
	outcomes := make([]Outcome, len(listing.Containers))
	for i, c := range listing.Containers {
		outcomes[i] = e.judge(c)
	}
	return outcomes
}

type podName struct{ namespace, name string }

// instance is a container across its restarts.
type instance struct{ podUID, name string }

func instanceOf(c Container) instance {
	return instance{ptr.Deref(c.PodUID, ""), ptr.Deref(c.Name, "")}
}

// newer goes by the restart count before the time, as a node's clock can step back.
func newer(a, b Container) bool {
	if a.RestartCount != nil && b.RestartCount != nil && *a.RestartCount != *b.RestartCount {
		return *a.RestartCount > *b.RestartCount
	}
	return a.Created.After(b.Created)
}

type expectation struct {
	kubelet Kubelet
	pods    map[podName]*corev1.Pod
	newest  map[instance]Container
	stopped map[string]bool // by sandbox ID
}

func (e *expectation) podOf(c Container) *corev1.Pod {
	return e.pods[podName{ptr.Deref(c.Namespace, ""), ptr.Deref(c.Pod, "")}]
}

func (e *expectation) judge(c Container) Outcome {
	pod := e.podOf(c)
	switch {
	case !c.Kubernetes() || c.Name == nil:
		return Outcome{Skip, "NotKubernetes", "Kubernetes did not start it"}
	case pod == nil:
		return Outcome{Skip, "NoManifest", "no Pod of this name was given"}
	case e.newest[instanceOf(c)].ID != c.ID:
		return Outcome{Skip, "Superseded", "it has been restarted since"}
	}

	uid := cmp.Or(pod.Annotations[KeyConfigHash], string(pod.UID))
	replaced := uid != "" && uid != *c.PodUID
	spec, policy := specOf(pod, *c.Name)
	initial := policy != corev1.RestartPolicyAlways && slices.ContainsFunc(pod.Spec.InitContainers, named(*c.Name))
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || initial && e.initialized(pod, *c.PodUID)
	switch {
	case c.State == Exited && (replaced || spec == nil || finished || pod.DeletionTimestamp != nil):
		return Outcome{Keep, "Finished", "it has exited, and its pod is done with it"}
	case pod.DeletionTimestamp != nil:
		return Outcome{Stop, "PodDeleted", "its Pod is being deleted"}
	case slices.ContainsFunc(pod.Spec.EphemeralContainers, func(e corev1.EphemeralContainer) bool { return e.Name == *c.Name }):
		return Outcome{Keep, "Ephemeral", "an ephemeral container is never restarted"}
	case spec == nil:
		return Outcome{Stop, "NotInPod", "its Pod has no container of this name"}
	case replaced:
		return Outcome{Restart, "PodReplaced", fmt.Sprintf("it belongs to an earlier Pod of this name: the UID is now %s", uid)}
	case c.State == Exited:
		return afterExit(c, policy)
	case c.State != Running:
		return Outcome{Undecided, "NotRunning", fmt.Sprintf("its state is %s", c.State)}
	case e.stopped[c.SandboxID] && policy == corev1.RestartPolicyNever:
		return Outcome{Stop, "SandboxNotReady", "its sandbox has stopped, and the restart policy is Never"}
	case e.stopped[c.SandboxID]:
		return Outcome{Restart, "SandboxNotReady", "its sandbox has stopped"}
	case initial:
		return Outcome{Keep, "Initializing", "an init container runs to its end"}
	default:
		return e.compareHash(c, spec)
	}
}

// initialized reports whether a pod has got past its init containers.
func (e *expectation) initialized(pod *corev1.Pod, uid string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(spec corev1.Container) bool {
		_, started := e.newest[instance{uid, spec.Name}]
		return started
	})
}

func named(name string) func(corev1.Container) bool {
	return func(c corev1.Container) bool { return c.Name == name }
}

// specOf returns a container's spec, or nil, and the restart policy that holds for it.
func specOf(pod *corev1.Pod, name string) (*corev1.Container, corev1.RestartPolicy) {
	var spec *corev1.Container
	policy := cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	if i := slices.IndexFunc(pod.Spec.Containers, named(name)); i >= 0 {
		spec = &pod.Spec.Containers[i]
	} else if i := slices.IndexFunc(pod.Spec.InitContainers, named(name)); i >= 0 {
		spec = &pod.Spec.InitContainers[i]
		if policy == corev1.RestartPolicyAlways {
			policy = corev1.RestartPolicyOnFailure
		}
	}
	if spec != nil && spec.RestartPolicy != nil {
		policy = corev1.RestartPolicy(*spec.RestartPolicy)
	}
	return spec, policy
}

func afterExit(c Container, policy corev1.RestartPolicy) Outcome {
	switch {
	case policy == corev1.RestartPolicyAlways:
		return Outcome{Restart, "Exited", "it has exited, and the restart policy is Always"}
	case policy == corev1.RestartPolicyNever:
		return Outcome{Keep, "Finished", "it has exited, and the restart policy is Never"}
	case c.ExitCode == nil:
		return Outcome{Undecided, "ExitCodeUnknown", "it restarts only if it failed, and only crictl inspect gives the exit code"}
	case *c.ExitCode != 0:
		return Outcome{Restart, "Failed", fmt.Sprintf("it exited with code %d", *c.ExitCode)}
	default:
		return Outcome{Keep, "Finished", "it exited with code 0"}
	}
}

func (e *expectation) compareHash(c Container, spec *corev1.Container) Outcome {
	if c.Hash == nil {
		return Outcome{Undecided, "NoHash", "its hash is absent or malformed"}
	}
	want, legacy, image := HashOf(spec.Name, spec.Image), *c.Hash == legacyHashOf(spec), e.hashedImage(c)
	switch {
	case e.kubelet == LegacyKubelet && image != "":
		return Outcome{Restart, "KubeletChanged", "a kubelet of 1.31 or later started it, and an older one hashes differently"}
	case *c.Hash == want:
		return Outcome{Keep, "HashMatches", "its name and image are unchanged"}
	case e.kubelet == ModernKubelet && legacy:
		return Outcome{Restart, "KubeletChanged", "a kubelet before 1.31 started it, and a later one hashes differently"}
	case legacy:
		return Outcome{Keep, "OlderKubelet", "its spec is unchanged, by the hash of a kubelet before 1.31"}
	case image != "":
		return Outcome{Restart, "ImageChanged", fmt.Sprintf("its image changes from %s to %s", image, spec.Image)}
	case e.kubelet == ModernKubelet:
		return Outcome{Restart, "HashChanged", fmt.Sprintf("its hash is %s, but image %s gives %s", c.Hash, spec.Image, want)}
	case e.kubelet == LegacyKubelet:
		return Outcome{Undecided, "OlderKubelet", "the hash of a kubelet before 1.31 cannot be computed reliably"}
	default:
		return Outcome{Undecided, "KubeletUnknown", "either its image changed or a kubelet before 1.31 hashed it; --kubelet-version decides"}
	}
}

// hashedImage returns the image that gives the container's recorded hash by the
// modern formula, or "". It tries the Pod's spec and status and the runtime's
// name for the image, each also as a Pod may have abbreviated it.
func (e *expectation) hashedImage(c Container) string {
	if c.Hash == nil || c.Name == nil {
		return ""
	}
	images := []string{c.Image}
	if pod := e.podOf(c); pod != nil {
		for _, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			images = append(images, spec.Image)
		}
		for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
			images = append(images, status.Image)
		}
	}
	for _, image := range images {
		for _, registry := range []string{"", "docker.io/", "docker.io/library/"} {
			short := strings.TrimPrefix(image, registry)
			for _, spelling := range []string{short, strings.TrimSuffix(short, ":latest")} {
				if HashOf(*c.Name, spelling) == *c.Hash {
					return spelling
				}
			}
		}
	}
	return ""
}

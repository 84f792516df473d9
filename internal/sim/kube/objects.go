package kube

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Node returns a Ready node with this InternalIP, to change and [Server.Apply].
// Give it a loopback address, or a prober will dial someone else's machine.
func Node(name, address string) *corev1.Node {
	return &corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
			Annotations: map[string]string{},
		},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeHostName, Address: name}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
			NodeInfo: corev1.NodeSystemInfo{
				BootID: "boot-" + name, KubeletVersion: "v1.34.3", ContainerRuntimeVersion: "containerd://2.1.4",
				OSImage: "Simulated Linux", OperatingSystem: "linux", Architecture: "amd64",
			},
		},
	}
}

// Service returns a ClusterIP Service on port 80, to change and [Server.Apply].
func Service(namespace, name string) *corev1.Service {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{}},
		Spec: corev1.ServiceSpec{
			Type:       corev1.ServiceTypeClusterIP,
			IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
			Ports:      []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80}},
		},
	}
}

// Lease returns a node's Lease, renewed at this time for this many seconds.
func Lease(node string, renewed time.Time, seconds int) map[string]any {
	return map[string]any{
		"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": map[string]any{"namespace": corev1.NamespaceNodeLease, "name": node},
		"spec":     map[string]any{"holderIdentity": node, "leaseDurationSeconds": seconds, "renewTime": metav1.NewMicroTime(renewed)},
	}
}

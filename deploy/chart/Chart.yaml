apiVersion: v2
name: rollcall
description: Node probes, instance groups, health checks and capabilities for Kubernetes clusters
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"

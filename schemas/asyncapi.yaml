# Generated from events/ by task generate. DO NOT EDIT.
asyncapi: 3.0.0
channels:
  balancer:
    address: rollcall.v1.{cluster}.balancer.{name}
    description: Balancer is the state of a LoadBalancer Service's load balancer.
      Its name is the Service's.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              message: 3 of 3 nodes pass its health check.
              state: Serving
            datacontenttype: application/json
            id: example-1
            source: rollcall/balancer
            specversion: "1.0"
            subject: shop/web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.balancer.changed
          summary: rollcall.v1.prod.balancer.shop/web
        payload:
          $ref: ./balancer.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  capabilities:
    address: rollcall.v1.{cluster}.capabilities.{name}
    description: Capabilities says what a cluster can do, and how that is known. Its
      name is "self".
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              capabilities:
                cloud: gce
                nodesHealthCheck: true
                version: v1.34.3
            datacontenttype: application/json
            id: example-1
            source: rollcall/capability
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.capabilities.changed
          summary: rollcall.v1.prod.capabilities.self
        payload:
          $ref: ./capabilities.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  checkspec:
    address: rollcall.v1.{cluster}.checkspec.{name}
    description: 'CheckSpec is a health check wanted for a backend that has no Service.
      It is also the form of each entry in a Service''s annotation rollcall.dev/health-check.
      An empty one asks for the node check. A bad value does not make the event invalid:
      it makes the check''s state Invalid.'
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              name: web
            datacontenttype: application/json
            id: example-1
            source: inventory
            specversion: "1.0"
            subject: web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.checkspec.changed
          summary: rollcall.v1.prod.checkspec.web
        payload:
          $ref: ./checkspec.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  cluster:
    address: rollcall.v1.{cluster}.cluster.{name}
    description: Cluster is a cluster's identity, the state of its control plane,
      and the evidence for its capabilities. Its name is "self".
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              uid: 9e2a4c16-7b83-4d50-a1f6-0c5d8e3b7a24
              version: v1.34.3
            datacontenttype: application/json
            id: example-1
            source: inventory
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.cluster.changed
          summary: rollcall.v1.prod.cluster.self
        payload:
          $ref: ./cluster.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  clusterconfig:
    address: rollcall.v1.{cluster}.clusterconfig.{name}
    description: ClusterConfig is what rollcall's settings say of a cluster, stored
      so that readers need no config file. Triage writes it under the name "self",
      and rollcall publish under the name of its source. Where they give one label
      different values, triage's holds.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              labels:
                env: prod
              windows:
              - days:
                - Tue
                name: patch-night
                seconds: 7200
                start: "02:00"
                timeZone: Europe/Berlin
            datacontenttype: application/json
            id: example-1
            source: rollcall/triage
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.clusterconfig.changed
          summary: rollcall.v1.prod.clusterconfig.self
        payload:
          $ref: ./clusterconfig.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  failure:
    address: rollcall.v1.{cluster}.failure.{name}
    description: Failure records a key that keeps failing, or a notice that cannot
      be delivered. Its name is role/key, and a worker's key is kind/name.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              attempts: 4
              error: 'listing groups: permission denied'
              key: cluster/self
              role: instancegroup
              since: "2026-01-31T14:00:00Z"
            datacontenttype: application/json
            id: example-1
            source: rollcall/instancegroup
            specversion: "1.0"
            subject: instancegroup/cluster/self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.failure.changed
          summary: rollcall.v1.prod.failure.instancegroup/cluster/self
        payload:
          $ref: ./failure.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  finding:
    address: rollcall.v1.{cluster}.finding.{name}
    description: OpenFinding is a finding as triage publishes it, under kind/name/reason,
      with Kind, Name and Since always set. Its delete event resolves it.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              kind: node
              message: The kubelet refuses connections.
              name: web-1
              reason: KubeletDown
              severity: critical
              since: "2026-01-31T14:00:00Z"
            datacontenttype: application/json
            id: example-1
            source: rollcall/triage
            specversion: "1.0"
            subject: node/web-1/KubeletDown
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.finding.changed
          summary: rollcall.v1.prod.finding.node/web-1/KubeletDown
        payload:
          $ref: ./finding.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  gap:
    address: rollcall.v1.{cluster}.gap.{name}
    description: Gap says that no worker did a role's work in a cluster for a time,
      so that the role's results of that time are unknown. The worker that takes the
      work up again writes it, named after the role. Each version of the object is
      another gap.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              from: "2026-01-31T13:55:00Z"
              role: nodeprobe
              to: "2026-01-31T14:00:00Z"
            datacontenttype: application/json
            id: example-1
            source: rollcall/nodeprobe
            specversion: "1.0"
            subject: nodeprobe
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.gap.changed
          summary: rollcall.v1.prod.gap.nodeprobe
        payload:
          $ref: ./gap.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  group:
    address: rollcall.v1.{cluster}.group.{name}
    description: Group is the state of an instance group or node pool. Its name is
      location/name, where a pool known only from its Nodes has the location "pool".
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              max: 3
              members: 0
              min: 1
              needUpdate: 0
              nodes: 1
              status: Ready
              target: 1
              upToDate: 1
            datacontenttype: application/json
            id: example-1
            source: rollcall/instancegroup
            specversion: "1.0"
            subject: europe-west1-b/web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.group.changed
          summary: rollcall.v1.prod.group.europe-west1-b/web
        payload:
          $ref: ./group.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  healthcheck:
    address: rollcall.v1.{cluster}.healthcheck.{name}
    description: HealthCheck is the state of one GCE health check. Its name is collection/scope/name.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              collection: healthChecks
              diff:
              - current: "30"
                field: checkIntervalSec
                wanted: "8"
              name: web
              owner: rollcall
              scope: global
              state: Drifted
            datacontenttype: application/json
            id: example-1
            source: rollcall/healthcheck
            specversion: "1.0"
            subject: healthChecks/global/web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.healthcheck.changed
          summary: rollcall.v1.prod.healthcheck.healthChecks/global/web
        payload:
          $ref: ./healthcheck.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  horizon:
    address: rollcall.v1.{cluster}.horizon.{name}
    description: Horizon says how far back history is whole. The janitor writes it
      under the cluster "_fleet", named "self", whenever it removes history.
    messages:
      event:
        examples:
        - payload:
            cluster: _fleet
            data:
              time: "2026-01-24T14:00:00Z"
            datacontenttype: application/json
            id: example-1
            source: rollcall/janitor
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.horizon.changed
          summary: rollcall.v1._fleet.horizon.self
        payload:
          $ref: ./horizon.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  incident:
    address: rollcall.v1.{cluster}.incident.{name}
    description: Incident is one stretch of trouble with one cause, as triage publishes
      it. Its name is its id. It outlives changes of reason and takes in the nodes
      that join it. The event stays for a while after the incident has closed, so
      its delete event says only that it is now found in the archive.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              kind: node
              nodes:
              - web-1
              object: web-1
              opened: "2026-01-31T14:00:00Z"
              pool: web
              reason: KubeletDown
              severity: critical
              summary: The kubelet refuses connections.
              wait:
                from: "2026-01-31T14:00:00Z"
              zone: europe-west1-b
            datacontenttype: application/json
            id: example-1
            source: rollcall/triage
            specversion: "1.0"
            subject: 20260131-140000-5e1f0a
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.incident.changed
          summary: rollcall.v1.prod.incident.20260131-140000-5e1f0a
        payload:
          $ref: ./incident.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  instance:
    address: rollcall.v1.{cluster}.instance.{name}
    description: Instance is the state of one machine. Its name is the key parsed
      from its provider ID. Without one it is node/NODE, or pending/GROUP/ID if there
      is no Node either.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              group: europe-west1-b/web
              node: web-1
              reason: ""
              status: UpToDate
            datacontenttype: application/json
            id: example-1
            source: rollcall/instancegroup
            specversion: "1.0"
            subject: gce://shop/europe-west1-b/web-1
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.instance.changed
          summary: rollcall.v1.prod.instance.gce://shop/europe-west1-b/web-1
        payload:
          $ref: ./instance.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  mesh:
    address: rollcall.v1.{cluster}.mesh.{name}
    description: 'Mesh holds what the beacons show of a cluster''s network as a whole:
      the faults that are no single node''s. Its name is "self".'
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              worked:
              - dns
              - pod
            datacontenttype: application/json
            id: example-1
            source: rollcall/network
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.mesh.changed
          summary: rollcall.v1.prod.mesh.self
        payload:
          $ref: ./mesh.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  node:
    address: rollcall.v1.{cluster}.node.{name}
    description: Node is what workers use of a Kubernetes Node. It holds nothing that
      a kubelet's heartbeat changes.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              addresses:
              - address: 192.0.2.11
                type: InternalIP
              kubeletVersion: v1.34.3
              labels:
                kubernetes.io/os: linux
              noProbe: true
              pool: web
              providerID: gce://shop/europe-west1-b/web-1
              ready: "True"
              uid: 0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90
              zone: europe-west1-b
            datacontenttype: application/json
            id: example-1
            source: inventory
            specversion: "1.0"
            subject: web-1
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.node.changed
          summary: rollcall.v1.prod.node.web-1
        payload:
          $ref: ./node.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  pause:
    address: rollcall.v1.{cluster}.pause.{name}
    description: Pause stops outside writes until it is deleted. Its name is a role,
      or "self" for all roles; under the cluster "_fleet" it holds for all clusters.
      An invalid pause pauses too.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              reason: moving to a new load balancer
            datacontenttype: application/json
            id: example-1
            source: rollcall/cli
            specversion: "1.0"
            subject: healthcheck
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.pause.changed
          summary: rollcall.v1.prod.pause.healthcheck
        payload:
          $ref: ./pause.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  probe:
    address: rollcall.v1.{cluster}.probe.{name}
    description: Probe is the verdict on the node of the same name.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              address: 192.0.2.11
              findings:
              - message: The kubelet refuses connections.
                reason: KubeletDown
                severity: critical
                since: "2026-01-31T14:00:00Z"
              message: The kubelet refuses connections.
              reason: KubeletDown
              since: "2026-01-31T14:00:00Z"
              uid: 0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90
              verdict: unhealthy
            datacontenttype: application/json
            id: example-1
            source: rollcall/nodeprobe
            specversion: "1.0"
            subject: web-1
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.probe.changed
          summary: rollcall.v1.prod.probe.web-1
        payload:
          $ref: ./probe.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  prober:
    address: rollcall.v1.{cluster}.prober.{name}
    description: Prober holds facts about probing a whole cluster. Its name is "self".
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data: {}
            datacontenttype: application/json
            id: example-1
            source: rollcall/nodeprobe
            specversion: "1.0"
            subject: self
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.prober.changed
          summary: rollcall.v1.prod.prober.self
        payload:
          $ref: ./prober.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  reach:
    address: rollcall.v1.{cluster}.reach.{name}
    description: 'Reach says whether the node of the same name carries traffic. It
      holds no finding: a node that fails here gets its verdict and its finding from
      its [Probe].'
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              outcome: pass
              paths:
              - outcome: pass
                to: web-2
              - layer: pod
                outcome: fail
                to: web-3
              reason: Reachable
              since: "2026-01-31T14:00:00Z"
              uid: 0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90
            datacontenttype: application/json
            id: example-1
            source: rollcall/network
            specversion: "1.0"
            subject: web-1
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.reach.changed
          summary: rollcall.v1.prod.reach.web-1
        payload:
          $ref: ./reach.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  runtime:
    address: rollcall.v1.{cluster}.runtime.{name}
    description: 'Runtime sums up the container runtime of the node of the same name.
      It holds names, counts and times: never a label, an annotation or a command.'
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              state: up
            datacontenttype: application/json
            id: example-1
            source: rollcall/agent
            specversion: "1.0"
            subject: web-1
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.runtime.changed
          summary: rollcall.v1.prod.runtime.web-1
        payload:
          $ref: ./runtime.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  service:
    address: rollcall.v1.{cluster}.service.{name}
    description: Service is what workers use of a Kubernetes Service. Its name is
      namespace/name.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              ports:
              - nodePort: 30080
                port: 80
                protocol: TCP
              type: NodePort
              uid: 5d0c7a52-1e34-4b6d-8a7f-c2e9f1b04d63
            datacontenttype: application/json
            id: example-1
            source: inventory
            specversion: "1.0"
            subject: shop/web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.service.changed
          summary: rollcall.v1.prod.service.shop/web
        payload:
          $ref: ./service.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  silence:
    address: rollcall.v1.{cluster}.silence.{name}
    description: Silence mutes findings for a time. Its name is an id; under the cluster
      "_fleet" it holds for all clusters. An invalid silence mutes nothing.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              name: web-1
              until: "2026-01-31T16:00:00Z"
            datacontenttype: application/json
            id: example-1
            source: rollcall/cli
            specversion: "1.0"
            subject: maintenance
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.silence.changed
          summary: rollcall.v1.prod.silence.maintenance
        payload:
          $ref: ./silence.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  sync:
    address: rollcall.v1.{cluster}.sync.{name}
    description: Sync says whether a source has published all objects of some kinds.
      Its name is the source. Objects count as they come; only a conclusion from an
      object's absence needs a sync that is not broken.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              kinds:
              - node
              - service
              state: snapshot
            datacontenttype: application/json
            id: example-1
            source: inventory
            specversion: "1.0"
            subject: inventory
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.sync.changed
          summary: rollcall.v1.prod.sync.inventory
        payload:
          $ref: ./sync.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
  write:
    address: rollcall.v1.{cluster}.write.{name}
    description: Write records a write to a cloud or a cluster. Its name is role/target.
    messages:
      event:
        examples:
        - payload:
            cluster: prod
            data:
              action: update
              after:
                checkIntervalSec: 8
              before:
                checkIntervalSec: 30
              state: done
            datacontenttype: application/json
            id: example-1
            source: rollcall/healthcheck
            specversion: "1.0"
            subject: healthcheck/healthChecks/global/web
            time: "2026-01-31T14:05:00Z"
            type: dev.rollcall.v1.write.changed
          summary: rollcall.v1.prod.write.healthcheck/healthChecks/global/web
        payload:
          $ref: ./write.json
    parameters:
      cluster:
        description: The cluster's name, escaped as the name is, and with every dot
          as =2E.
      name:
        description: The object's name. Write as =XX (upper-case hex) each space,
          control or non-ASCII byte, *, >, =, and a dot that would leave an empty
          token.
defaultContentType: application/cloudevents+json
info:
  description: |
    Publish to these subjects with any NATS client; the JetStream stream ROLLCALL stores them.
    The last event on a subject is its object's state, so each event holds the whole object.
    An event that is not valid makes its object unknown until a valid one follows.
    Kinds that are not listed here are kept and shown too. An event may have 256 KiB.
  title: rollcall
  version: "1"
operations:
  balancer:
    action: receive
    channel:
      $ref: '#/channels/balancer'
  capabilities:
    action: receive
    channel:
      $ref: '#/channels/capabilities'
  checkspec:
    action: receive
    channel:
      $ref: '#/channels/checkspec'
  cluster:
    action: receive
    channel:
      $ref: '#/channels/cluster'
  clusterconfig:
    action: receive
    channel:
      $ref: '#/channels/clusterconfig'
  failure:
    action: receive
    channel:
      $ref: '#/channels/failure'
  finding:
    action: receive
    channel:
      $ref: '#/channels/finding'
  gap:
    action: receive
    channel:
      $ref: '#/channels/gap'
  group:
    action: receive
    channel:
      $ref: '#/channels/group'
  healthcheck:
    action: receive
    channel:
      $ref: '#/channels/healthcheck'
  horizon:
    action: receive
    channel:
      $ref: '#/channels/horizon'
  incident:
    action: receive
    channel:
      $ref: '#/channels/incident'
  instance:
    action: receive
    channel:
      $ref: '#/channels/instance'
  mesh:
    action: receive
    channel:
      $ref: '#/channels/mesh'
  node:
    action: receive
    channel:
      $ref: '#/channels/node'
  pause:
    action: receive
    channel:
      $ref: '#/channels/pause'
  probe:
    action: receive
    channel:
      $ref: '#/channels/probe'
  prober:
    action: receive
    channel:
      $ref: '#/channels/prober'
  reach:
    action: receive
    channel:
      $ref: '#/channels/reach'
  runtime:
    action: receive
    channel:
      $ref: '#/channels/runtime'
  service:
    action: receive
    channel:
      $ref: '#/channels/service'
  silence:
    action: receive
    channel:
      $ref: '#/channels/silence'
  sync:
    action: receive
    channel:
      $ref: '#/channels/sync'
  write:
    action: receive
    channel:
      $ref: '#/channels/write'

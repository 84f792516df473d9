// Code generated from docs/findings.md by go generate. DO NOT EDIT.

package reasons

var firstSteps = map[string]string{
	"ClusterUnreachable": "Try `kubectl get nodes` from another network. If that works, run `rollcall doctor` where rollcall runs.",

	"ClusterOutage": "`get nodes -o wide` shows whether they share a reason; `events --since 30m` shows a rollout or an upgrade before it.",

	"ZoneDown": "`get nodes --zone ZONE`. Look at the cloud's status page, and at the room left in the other zones.",

	"PoolDown": "`get nodes --pool POOL`. Look at what changed in the pool: its image, its template or its quota.",

	"NodesCutOff": "Look on the API server's side: its load balancer, its firewall, and the certificates that kubelets sign in with.",

	"NodesFailing": "`rollcall get incidents --open` says what they share; `get nodes -o wide` shows their reasons.",

	"WatchBroken": "The message has the error. `rollcall doctor` checks the kubeconfig and each right.",

	"WatchIncomplete": "Grant list and watch on the resource that the message names.",

	"ObjectRefused": "The message names the object and the limit. Shrink its labels or annotations.",

	"NoWorker": "Run `get workers`, and start the missing role. If the cluster's own rollcall is gone for good, run `delete workers --cluster C`.",

	"StreamFull": "Raise `--stream-max-bytes`, or `delete cluster` for those that are gone. It recovers by itself once there is room.",

	"HistoryLost": "Ask about a later moment. To reach further back from now on, raise `--retention` or `--stream-max-bytes`.",

	"NotWatched": "The message says for how long. `events --kind gap` lists such times.",

	"StorageFailing": "Free or enlarge the disk. The embedded server then goes on by itself; a NATS server of your own needs a restart.",

	"DataLost": "Check the disk. Publish files, pauses and silences again, read `rollcall plan`, then run `rollcall resume`.",

	"InvalidEvent": "The message names the fault. Mend the publisher, and publish or delete the object.",

	"KeyFailing": "`get failures` shows the last error, and `reconcile` tries again.",

	"SchedulerDown": "Look at kube-scheduler on the last holder, which the message names. If leader election was turned off, delete the Lease.",

	"ControllerManagerDown": "Look at kube-controller-manager on the last holder, which the message names. If the scheduler is down too, check that etcd takes writes: `etcdctl alarm list`.",

	"APIServerNotReady": "`kubectl get --raw '/readyz?verbose'`; the server's log has the cause.",

	"APIServerCertificateExpiring": "`kubeadm certs check-expiration`; renew it on every server.",

	"CredentialExpiring": "Put a new one in the kubeconfig.",

	"KubeletDown": "`journalctl -u kubelet` on the node.",

	"KubeletUnreachable": "If its Lease is stale, look at the machine. If it is still fresh after a minute, look at routes and firewalls.",

	"KubeletCheckFailed": "`journalctl -u kubelet`; restart it.",

	"NodeNotReady": "Read the node's conditions, and then the kubelet's log.",

	"ProxyDown": "Look at the node's kube-proxy pod. If kube-proxy was removed on purpose, pass `--proxy-port 0`.",

	"ProxyHung": "Restart the pod, or open the port to the prober.",

	"ProxyStale": "Read its log for iptables or nftables errors.",

	"RuntimeDown": "`systemctl status containerd`, or `crio`.",

	"RuntimeHung": "Check the node's disk and memory; restart the runtime.",

	"FatalCondition": "The message has its reason. Drain the node, then reboot or replace it.",

	"NodeCutOff": "Check its route to the API server and its client certificate. If many have it, look at the API server's load balancer.",

	"NodeFlapping": "`rollcall events --name NAME`; drain the node, since remediation timers keep restarting.",

	"NodePressure": "`kubectl describe node`; find the pod or the files that use it up.",

	"NodeProblem": "The message has its reason. `--condition-rule TYPE=True:ignore` ends it.",

	"StartupStuck": "Look at the cloud controller, Cluster API, Karpenter or the agent that the taint names.",

	"RemovalStuck": "Look for what blocks its drain. If the machine is gone, delete the Node.",

	"CordonForgotten": "Uncordon it, or remove it.",

	"MachineConfigDegraded": "The message has its reason; read the log of the node's machine-config-daemon.",

	"ProxyIneligible": "Read kube-proxy's log, and set its `--hostname-override` to the Node's name.",

	"ProxyTerminating": "Look for an ovnkube-node pod that is stuck terminating.",

	"KubeletCertificateExpiring": "`kubectl get csr`, and approve the node's pending request. A certificate that you supplied must be renewed by you.",

	"ClockSkew": "`timedatectl` on the node, and on the machine that runs rollcall.",

	"WrongMachine": "Delete the Node if its machine is gone. On a cloned or renamed host, delete `/var/lib/kubelet/pki/kubelet.*` and restart the kubelet.",

	"UnexpectedAnswer": "`rollcall reconcile node NAME`; `kubectl get csr`.",

	"DuplicateAddress": "Delete the one whose machine is gone.",

	"NoUsableNode": "`rollcall get nodes -o wide`, then `explain node` on one of each cause.",

	"PoolUnusable": "`rollcall get nodes --pool POOL -o wide`.",

	"ProberBlind": "If they answered before, look at the machines and the network. Otherwise run nodeprobe inside the cluster's network, open the port, or pass `--probe-via apiserver`.",

	"ProxyNotServed": "None, unless load balancers check it. `--proxy-port 0` ends the note.",

	"AddressRefused": "Widen `--probe-allow-cidr` or `--probe-allow-port`. Distrust a node that claims a metadata address.",

	"NoAddress": "Check the cloud controller, or the kubelet's `--node-ip`.",

	"ProbeNotSent": "The message has the cause.",

	"TokenWithheld": "Set `serverTLSBootstrap` and approve the requests, or pass `--probe-ca-file`.",

	"TokenRefused": "Grant `get` on `nodes/healthz`; kubelets need 1.33 or later.",

	"KubeletAuthFailed": "Look at the API server.",

	"LowFileLimit": "Raise `ulimit -n`, or add replicas.",

	"ConditionsHeld": "Find the shared cause; replace no nodes.",

	"PodNetworkDown": "Look at the CNI's pod on the node, and at its bridge, routes and tunnel: `ip link`, `ip route`.",

	"HostNetworkDown": "Look at the node's firewall, its security group and its routes to the other nodes.",

	"CannotReceive": "Look for a rule that drops incoming or forwarded traffic: `nft list ruleset`, or the node's security group.",

	"CannotSend": "Look at the node's rules for outgoing traffic and NAT, and whether its conntrack table is full.",

	"ServiceRulesBroken": "Restart kube-proxy on the node, and find what flushed its rules, such as a reload of the firewall.",

	"NodeDNSFailing": "Look at the node's DNS cache, if it has one, and for a rule that drops UDP port 53.",

	"LargePacketsDropped": "Compare the MTU of its interfaces and its tunnel with another node's: `ip link`.",

	"BeaconCannotStart": "`kubectl describe pod` on the beacon shows the CNI's error. Check that the node has addresses left.",

	"HostUnreachable": "Look for a new rule in the node's firewall or security group.",

	"ZoneLinkDown": "Look at the routes and firewall rules between those zones' subnets, and at the cloud's status page.",

	"PoolLinkDown": "Compare the pools' security groups. If they are kept apart on purpose, silence the finding.",

	"PathsFailing": "`rollcall explain node NAME` shows each path. Look for what the pairs share, such as a subnet or a rack.",

	"PathDropsLargePackets": "Lower the pods' MTU in the CNI's settings to what the path carries, less the tunnel's header.",

	"ServicesDown": "Look at kube-proxy's DaemonSet, or at what replaces it, for a recent change.",

	"ClusterDNSDown": "`kubectl -n kube-system get pods -l k8s-app=kube-dns -o wide`, and read their logs.",

	"ClusterDNSLossy": "Look for one DNS pod that is Ready and does not answer, or whose node is at fault.",

	"APIServiceFailing": "`kubectl get endpointslice kubernetes`, and look at the firewall before those addresses.",

	"BeaconsUnreachable": "The message has the first error. Run the role on the pod network, with the beacons' token, and let it reach port 8481.",

	"BeaconsIsolated": "Look for a NetworkPolicy in their namespace. If there is none, pods reach no other node: check the overlay's port in the firewall.",

	"BeaconsNotRunning": "`kubectl get pods -A -l rollcall.dev/beacon=true`, and `rollcall doctor`.",

	"CheckMissing": "For a controller's check, change any annotation on the Service. For rollcall's, read `rollcall plan`.",

	"CheckDrifted": "`rollcall plan` shows the diff; `--allow-write` mends it.",

	"CheckNotAttached": "Read the Service's Events for a failed sync, then attach the check.",

	"CheckOrphaned": "Pass `--allow-write healthchecks`, or delete it by hand.",

	"CheckInUse": "Detach it, or ask for it again.",

	"CheckSpecAbsent": "Publish the spec again; delete it if it is not wanted.",

	"CheckLeaked": "Delete it, and what uses it, by hand.",

	"CheckPossiblyLeaked": "Look for its UID among the other clusters' Services.",

	"CheckSpecInvalid": "Correct the field that the message names.",

	"CheckNamespaceNotAllowed": "Remove the annotation, or add the namespace.",

	"CheckNameReserved": "Choose another name.",

	"CheckConflict": "Choose another name, or `--adopt NAME`.",

	"NodeCheckUnsupported": "Give the check another `port` in its spec, or give the Service `externalTrafficPolicy: Local`.",

	"ClusterIdentityUnknown": "Let `watch` get that Namespace, or publish it.",

	"CheckFight": "Find it in the project's audit log, then `rollcall reconcile healthcheck NAME`.",

	"CheckRejected": "Change the spec as the message says.",

	"CheckQuotaExceeded": "Raise it, or delete leaked checks.",

	"CheckWriteDenied": "Grant the one that the message names.",

	"ChecksUnreadable": "`rollcall doctor`.",

	"FirewallMissing": "Run the command in the message.",

	"FirewallDisabled": "Run the command in the message.",

	"FirewallWrongPort": "Run the command in the message.",

	"FirewallWrongRanges": "Run the command in the message.",

	"FirewallWrongDestination": "Run the command in the message.",

	"FirewallShadowed": "See why the deny is there, then run the command.",

	"BalancerNoAddress": "Read its Events with `kubectl describe service`. With none, no controller serves it.",

	"NoEndpoints": "If it should have pods, compare its selector with their labels.",

	"NoReadyEndpoint": "Look at their readiness probes and their logs.",

	"AllNodesExcluded": "Remove the one that the message names.",

	"BackendNodesFailing": "`rollcall explain service NAME` names the nodes.",

	"ProxyHostnameMismatch": "Start kube-proxy with `--hostname-override` set to the Node's name.",

	"ProxyFailsCheck": "Read its log, and check its `--healthz-bind-address` and `--nodeport-addresses`.",

	"CheckAppProtocol": "Set the annotation for the probe's request path.",

	"CheckBadStatus": "Name a path that answers 200.",

	"CheckWrongPort": "Remove the annotation that names the port, or aim it at kube-proxy.",

	"NodePortRefused": "Compare `targetPort` with the port that the pods listen on.",

	"CheckProxyProtocol": "Check the traffic port over TCP, or turn PROXY protocol off.",

	"CheckIgnoresPods": "Make it HTTP to the `healthCheckNodePort`.",

	"TargetGroupDrifted": "Read the Service's Events for a failed sync.",

	"NeverJoined": "Read the machine's boot log; check its route to the API server and its bootstrap token.",

	"NoInstance": "If the Node stays and is not Ready, delete it, and find out why the cloud controller did not. If it stays Ready, the machine is in another account.",

	"DuplicateProviderID": "Delete the older Nodes. The message lists the newest first.",

	"InheritedNode": "Uncordon or delete the Node.",

	"BelowTarget": "The message has the cloud's error: raise the quota, or try another zone or type.",

	"RolloutStalled": "`explain group NAME` shows the last step and what holds it up.",

	"Outdated": "`get instances --group NAME -o wide` shows why. Roll it with your platform's tool.",

	"InvalidOverride": "Correct the setting or annotation that the message names.",

	"NodePortRangeConflict": "Make them agree; the API server's own flag is what holds.",

	"NodePortRangeDisproved": "Find the API server's `--service-node-port-range`, and override `nodePortRange` with it.",

	"InvalidNodePortRange": "Correct it where the message says.",

	"KubeletSkewUnsupported": "`kubectl get nodes` shows the versions; upgrade whichever side lags.",

	"GhostPod": "`rollcall explain node NAME`. Check that the kubelet runs and reaches the API server: it stops the pod once it does.",

	"LeakedSandbox": "Search the kubelet's log for the pod's UID; a failing CNI teardown is one cause. `crictl rmp ID` removes it.",

	"RestartStorm": "`kubectl logs --previous`, and `kubectl describe pod` for OOM kills and failed probes.",

	"RuntimeUnreadable": "The message names the cause. Check `--cri-endpoint`, the mount, and the agent's user.",
}

package nodes

// Reasons that nodeprobe gives, and that triage or a report acts on.
const (
	// ReasonProberBlind is the finding that no kubelet answers. It is critical if
	// they answered a moment ago, and a warning otherwise.
	ReasonProberBlind = "ProberBlind"
	// ReasonCutOff is the finding of a node whose kubelet answers the prober and
	// does not reach the API server.
	ReasonCutOff = "NodeCutOff"
	// ReasonNoUsableNode is the finding that no node of a cluster can run a pod.
	ReasonNoUsableNode = "NoUsableNode"
	// ReasonPoolUnusable is the same finding for one pool, which is its object.
	ReasonPoolUnusable = "PoolUnusable"
	// ReasonConditionsHeld is the finding that so many nodes fail that no Node
	// condition is set.
	ReasonConditionsHeld = "ConditionsHeld"
)

// Reasons of verdicts that a report acts on.
const (
	ReasonKubeletDown        = "KubeletDown"
	ReasonKubeletCheckFailed = "KubeletCheckFailed"
	ReasonRuntimeDown        = "RuntimeDown"
	ReasonRuntimeHung        = "RuntimeHung"
	ReasonNotProbed          = "NotProbed"
	ReasonNotReady           = "NodeNotReady"
	ReasonFatalCondition     = "FatalCondition"
)

// ToldByNode reports whether a failure rests on the Node's conditions, and not on a probe.
func ToldByNode(reason string) bool {
	return reason == ReasonNotReady || reason == ReasonCutOff || reason == ReasonFatalCondition
}

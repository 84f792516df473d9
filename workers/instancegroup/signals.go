package instancegroup

import (
	"cmp"
	"unique"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/internal/text"
)

const (
	kopsAnnotation     = "kops.k8s.io/needs-update"
	kopsTaint          = "kops.k8s.io/scheduled-for-update"
	clusterAPITaint    = "node.cluster.x-k8s.io/outdated-revision"
	karpenterTaint     = "karpenter.sh/disrupted"
	karpenterBetaTaint = "karpenter.sh/disruption"
	autoscalerTaint    = "ToBeDeletedByClusterAutoscaler"
	openShiftCurrent   = "machineconfiguration.openshift.io/currentConfig"
	openShiftDesired   = "machineconfiguration.openshift.io/desiredConfig"
)

// signals are the ways to tell a machine's currency, most telling first. One
// that calls it outdated outweighs all that call it current.
var signals = []struct {
	// name is empty for the machine's cloud.
	name  string
	judge func(*machine) groups.Judgement
}{
	{"", byCloud},
	{"kops", onNode(byKopsAnnotation)},
	{"karpenter", byResource(events.MachineKarpenter, "Drifted", "Karpenter says that NodeClaim ", " has drifted", " has not drifted")},
	{"cluster-api", byResource(events.MachineClusterAPI, "NotUpToDate", "Cluster API says that Machine ", " is not up to date",
		" is up to date")},
	{"cluster-api", byTaint(clusterAPITaint, "OutdatedRevision")},
	{"openshift", byMachineConfig},
	{"kops", byTaint(kopsTaint, "ScheduledForUpdate")},
}

// judge returns a machine's status, and the name of the signal that it rests on.
func judge(m *machine) (groups.Judgement, string) {
	var current groups.Judgement
	var source string
	for _, signal := range signals {
		switch j := signal.judge(m); {
		case j.Status == events.InstanceNeedsUpdate:
			return j, cmp.Or(signal.name, m.cloud)
		case j.Status == events.InstanceUpToDate && !current.Known():
			current, source = j, cmp.Or(signal.name, m.cloud)
		}
	}

	n := m.node()
	switch {
	case n != nil && n.invalid:
		return groups.Unknown("InvalidEvent", "The last event of its Node is invalid."), ""
	case m.gone():
		return groups.Unknown(reasonNoInstance, "The cloud has no such machine; only its Node is left."), ""
	case m.unread != nil && (m.vm != nil || !current.Known() && !m.skew.Known()):
		return groups.Unknown(groups.ReasonCloudUnreadable, sentence("The cloud could not be read: "+m.unread.Error())), ""
	case current.Known():
		return current, source
	case m.skew.Known():
		return m.skew, "skew"
	}
	return whyUnknown(m), ""
}

func whyUnknown(m *machine) groups.Judgement {
	n := m.node()
	switch {
	case m.vm != nil && m.vm.ID.Key == "" && m.vm.State != events.StateCreating:
		return groups.Unknown("NoInstanceID", "The cloud lists it without a usable id, so it cannot be matched with a Node.")
	case m.vm != nil && m.vm.Status == events.InstanceUnknown:
		return m.vm.Judgement
	case n == nil:
		return groups.Unknown("NotJoined", "It has no Node yet.")
	case m.unsought:
		return groups.Unknown("NotListedYet", "Its Node is newer than the last listing of the cloud.")
	case n.ProviderID == "":
		return groups.Unknown(groups.ReasonNoProviderID, "Its Node has no provider ID, and no sign of being current or outdated.")
	case n.idErr != nil:
		return groups.Unknown(groups.ReasonBadProviderID, sentence("Its Node's "+n.idErr.Error()))
	case m.vm != nil:
		return groups.Unknown(groups.ReasonUnmanaged, "It is in no instance group, and its Node has no sign of being current or outdated.")
	case n.id.Cloud != "":
		message := "Its Node has no sign of being current or outdated; --cloud " + n.id.Cloud + " compares it with its group."
		return groups.Unknown(groups.ReasonNoSignal, unique.Make(message).Value()) // a whole fleet may have it
	}
	return groups.Unknown(groups.ReasonNoSignal, "Its Node has no sign of being current or outdated.")
}

func byCloud(m *machine) groups.Judgement {
	vm := m.vm
	switch {
	case vm == nil || m.unread != nil || vm.ID.Key == "":
		return groups.Judgement{}
	case vm.Known() || m.before.Status != events.InstanceNeedsUpdate || m.before.Signal != m.cloud:
		return vm.Judgement
	case vm.State == events.StateRecreating || vm.State == events.StateTerminating || vm.Reason == groups.ReasonUpdating:
		// GCE stops naming the template that a machine has once it begins to update or replace it.
		return groups.Judgement{
			Status: m.before.Status, Reason: m.before.Reason, Message: m.before.Message, Current: m.before.Current, Wanted: m.before.Wanted,
		}
	}
	return groups.Judgement{}
}

func onNode(judge func(*node) groups.Judgement) func(*machine) groups.Judgement {
	return func(m *machine) groups.Judgement {
		if n := m.node(); n != nil {
			return judge(n)
		}
		return groups.Judgement{}
	}
}

func byKopsAnnotation(n *node) groups.Judgement {
	if _, ok := n.Annotations[kopsAnnotation]; !ok {
		return groups.Judgement{}
	}
	return groups.Judgement{
		Status: events.InstanceNeedsUpdate, Reason: "NeedsUpdateAnnotation", Message: "Its Node has the annotation " + kopsAnnotation + ".",
	}
}

// byMachineConfig prefers what the pool wants: OpenShift tells a Node only when its turn comes.
func byMachineConfig(m *machine) groups.Judgement {
	n := m.node()
	if n == nil {
		return groups.Judgement{}
	}
	current, desired := n.Annotations[openShiftCurrent], n.Annotations[openShiftDesired]
	if current == "" || desired == "" {
		return groups.Judgement{}
	}
	if current == desired {
		desired = cmp.Or(m.poolConfig, desired)
	}
	return groups.Compare("machine config", "MachineConfigChanged", text.Clip(current, maxMessage), text.Clip(desired, maxMessage))
}

func byTaint(key, reason string) func(*machine) groups.Judgement {
	return onNode(func(n *node) groups.Judgement {
		if !n.tainted(key) {
			return groups.Judgement{}
		}
		return groups.Judgement{Status: events.InstanceNeedsUpdate, Reason: reason, Message: "Its Node has the taint " + key + "."}
	})
}

// byResource reads a NodeClaim or a Machine. reason stands in for the controller's own.
func byResource(kind, reason, says, outdated, current string) func(*machine) groups.Judgement {
	return func(m *machine) groups.Judgement {
		switch resource := m.resource(); {
		case resource == nil || resource.Kind != kind:
		case resource.Outdated == events.StatusFalse:
			return groups.Judgement{Status: events.InstanceUpToDate, Reason: groups.ReasonCurrent, Message: says + resource.Name + current + "."}
		case resource.Outdated == events.StatusTrue:
			message := says + resource.Name + outdated
			if detail := cmp.Or(resource.Message, resource.Reason); detail != "" {
				message += ": " + detail
			}
			return groups.Judgement{Status: events.InstanceNeedsUpdate, Reason: cmp.Or(resource.Reason, reason), Message: sentence(message)}
		}
		return groups.Judgement{}
	}
}

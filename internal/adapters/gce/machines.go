package gce

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
)

// vmStates has the state of a VM that its group is leaving alone.
var vmStates = map[string]events.InstanceState{
	"PENDING": events.StateCreating, "PROVISIONING": events.StateStarting, "STAGING": events.StateStarting,
	"RUNNING": events.StateRunning, "PENDING_STOP": events.StateRunning, "REPAIRING": events.StateFailed,
	"STOPPING": events.StateStopped, "STOPPED": events.StateStopped, "TERMINATED": events.StateStopped,
	"SUSPENDING": events.StateStopped, "SUSPENDED": events.StateStopped, "DEPROVISIONING": events.StateTerminating,
}

// actionStates has the actions of a group that say more than the VM's status.
var actionStates = map[string]events.InstanceState{
	"RECREATING": events.StateRecreating,
	"RESTARTING": events.StateStarting,
	"DELETING":   events.StateTerminating,
	"ABANDONING": events.StateDetached,
}

func fromVM(vm *compute.Instance) groups.Machine {
	m := groups.Machine{
		ProviderID: providerID(vm.SelfLink), UID: vmID(vm.Id), Type: lastSegment(vm.MachineType), Zone: lastSegment(vm.Zone),
		State: cmp.Or(vmStates[vm.Status], events.StateUnknown), CloudState: vm.Status,
	}
	m.Started, _ = time.Parse(time.RFC3339, cmp.Or(vm.LastStartTimestamp, vm.CreationTimestamp))
	if len(vm.NetworkInterfaces) > 0 && vm.NetworkInterfaces[0] != nil {
		nic := vm.NetworkInterfaces[0]
		m.InternalIP = nic.NetworkIP
		if len(nic.AccessConfigs) > 0 && nic.AccessConfigs[0] != nil {
			m.ExternalIP = nic.AccessConfigs[0].NatIP
		}
	}
	return m
}

func vmID(id uint64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(id, 10)
}

// machine joins an instance with its VM, which is nil if it does not exist or was
// not read.
func (g *managed) machine(instance *compute.ManagedInstance, vm *groups.Machine, templates map[string]template) groups.Machine {
	var m groups.Machine
	if vm != nil {
		m = *vm
	}
	m.ProviderID, m.Name, m.UID = providerID(instance.Instance), instance.Name, cmp.Or(vmID(instance.Id), m.UID)
	if parts := strings.Split(m.ProviderID, "/"); m.ProviderID != "" {
		m.Zone = parts[3]
	}

	m.CloudState = instance.InstanceStatus
	if action := instance.CurrentAction; action != "" && action != "NONE" {
		m.CloudState = strings.TrimPrefix(m.CloudState+"/"+action, "/")
	}
	m.State = cmp.Or(actionStates[instance.CurrentAction], vmStates[instance.InstanceStatus], events.StateUnknown)
	switch {
	case m.State == events.StateUnknown && instance.InstanceStatus == "" && strings.HasPrefix(instance.CurrentAction, "CREATING"):
		m.State = events.StateCreating
	case m.State != events.StateTerminating && (instance.TargetStatus == "STOPPED" || instance.TargetStatus == "SUSPENDED"):
		m.State = events.StateWarmPool // the group's standby pool
	}

	if attempt := instance.LastAttempt; attempt != nil && attempt.Errors != nil && len(attempt.Errors.Errors) > 0 &&
		attempt.Errors.Errors[0] != nil {
		m.Problem = attempt.Errors.Errors[0].Code + ": " + attempt.Errors.Errors[0].Message
	}

	var has string
	if instance.Version != nil {
		has = resourcePath(instance.Version.InstanceTemplate)
	}
	m.Type = cmp.Or(m.Type, templates[has].machineType)
	m.Judgement = g.judge(has, m.State, instance.CurrentAction)
	return m
}

// judge compares the template that an instance has, as a path, with its group's.
func (g *managed) judge(has string, state events.InstanceState, action string) groups.Judgement {
	const property, reason = "instance template", "TemplateChanged"
	wanted := wantedTemplates(g.api)
	switch {
	case len(wanted) == 0:
		return groups.Unknown("NoTemplate", "Its group names no instance template.")
	case has == "" && (state == events.StateTerminating || state == events.StateDetached):
		return groups.Unknown("Leaving", "It is leaving its group, which no longer says what it was made from.")
	case has == "" && state == events.StateCreating:
		return groups.Unknown("Creating", "It does not exist yet.")
	case has == "":
		return groups.Compare(property, "TemplateMissing", "", g.Wanted)
	case !slices.Contains(wanted, has) && baseNames(wanted) == path.Base(has):
		return groups.Compare(property, reason, has, wanted[0]) // one name, in two regions or projects
	case !slices.Contains(wanted, has):
		return groups.Compare(property, reason, path.Base(has), g.Wanted)
	// While its group acts on it, the template named is the one that it will have.
	case action == "REFRESHING" || action == "RESTARTING":
		return groups.Unknown(groups.ReasonUpdating, "Its group is applying instance template "+path.Base(has)+" to it.")
	case state == events.StateRecreating:
		return groups.Unknown("Recreating", "It is being recreated from instance template "+path.Base(has)+".")
	case g.configPending():
		return groups.Unknown("ConfigPending",
			"Its template is current, but the group's all-instances configuration has not reached every machine, and GCE does not say which.")
	}
	return groups.Compare(property, reason, path.Base(has), path.Base(has))
}

func (g *managed) configPending() bool {
	status := g.api.Status
	return status != nil && status.AllInstancesConfig != nil && status.AllInstancesConfig.CurrentRevision != "" &&
		!status.AllInstancesConfig.Effective
}

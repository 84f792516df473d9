package events

// CheckState says how a health check in the cloud compares with what is wanted.
type CheckState string

// Check states.
const (
	CheckInSync   CheckState = "InSync"
	CheckDrifted  CheckState = "Drifted"
	CheckMissing  CheckState = "Missing"
	CheckOrphaned CheckState = "Orphaned"
	CheckConflict CheckState = "Conflict"
	CheckInvalid  CheckState = "Invalid"
	CheckUnknown  CheckState = "Unknown"
)

// UnmarshalText reads a state that it does not know as Unknown.
func (s *CheckState) UnmarshalText(text []byte) error {
	*s = enum(text, CheckUnknown, CheckInSync, CheckDrifted, CheckMissing, CheckOrphaned, CheckConflict, CheckInvalid)
	return nil
}

// CheckOwner says who manages a health check.
type CheckOwner string

// Check owners.
const (
	OwnerRollcall        CheckOwner = "rollcall"
	OwnerCloudController CheckOwner = "cloud-controller"
	OwnerIngressGCE      CheckOwner = "ingress-gce"
	OwnerForeign         CheckOwner = "foreign"
)

// UnmarshalText reads an owner that it does not know as foreign.
func (o *CheckOwner) UnmarshalText(text []byte) error {
	*o = enum(text, OwnerForeign, OwnerRollcall, OwnerCloudController, OwnerIngressGCE)
	return nil
}

// HealthCheck is the state of one GCE health check. Its name is
// collection/scope/name.
type HealthCheck struct {
	Result
	// Name is the check's name in the cloud.
	Name string `json:"name"`
	// Collection is healthChecks, httpHealthChecks or httpsHealthChecks.
	Collection string `json:"collection"`
	// Scope is global, or a region.
	Scope string `json:"scope"`
	// Services are the Services that use the check, as namespace/name.
	Services []string `json:"services,omitempty"`
	// Owner is rollcall, cloud-controller, ingress-gce or foreign.
	Owner CheckOwner `json:"owner"`
	// State is InSync, Drifted, Missing, Orphaned, Conflict, Invalid or Unknown.
	State CheckState `json:"state" jsonschema:"required"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Diff lists the fields that are not as wanted.
	Diff []FieldDiff `json:"diff,omitempty"`
}

// EventKind implements [Payload].
func (HealthCheck) EventKind() Kind { return KindHealthCheck }

// Validate reports missing fields.
func (h HealthCheck) Validate() error { return require("state", h.State) }

// FieldDiff is one field that is not as wanted.
type FieldDiff struct {
	Field   string `json:"field"`
	Current string `json:"current"`
	Wanted  string `json:"wanted"`
}

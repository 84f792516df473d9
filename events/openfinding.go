package events

// OpenFinding is a finding as triage publishes it, under kind/name/reason. Its
// delete event resolves it.
type OpenFinding struct {
	Finding
}

// EventKind implements [Payload].
func (OpenFinding) EventKind() Kind { return KindFinding }

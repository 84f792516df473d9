package view

// Shares of the stream's byte limit.
const (
	// FillHigh is where the janitor begins to remove the oldest history.
	FillHigh = 0.8
	// FillFull is where writers stop, which leaves room for what is urgent.
	FillFull = 0.95
	// FillUrgent is where a cluster's syncs, findings and incidents stop too. The rest
	// is for pauses, silences and the fleet's own findings.
	FillUrgent = 0.99
)

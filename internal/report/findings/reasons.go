package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/producers/syncs"
)

// Reasons of the findings about the pipeline itself.
const (
	ReasonWatchBroken    = "WatchBroken"
	ReasonNoWorker       = "NoWorker"
	ReasonStreamFull     = "StreamFull"
	ReasonStorageFailing = "StorageFailing"
	ReasonDataLost       = "DataLost"
	ReasonInvalidEvent   = "InvalidEvent"
	ReasonKeyFailing     = "KeyFailing"
	ReasonHistoryLost    = "HistoryLost"
	ReasonNotWatched     = "NotWatched"
)

// Reasons of the findings that stand for many others.
const (
	ReasonClusterUnreachable = "ClusterUnreachable"
	ReasonClusterOutage      = "ClusterOutage"
	ReasonZoneDown           = "ZoneDown"
	ReasonPoolDown           = "PoolDown"
	ReasonNodesCutOff        = "NodesCutOff"
	ReasonNodesFailing       = "NodesFailing"
)

// Kinds of things that findings concern, and that have no events of their own.
const (
	kindZone   events.Kind = "zone"
	kindPool   events.Kind = "pool"
	KindRole   events.Kind = "role"
	KindStream events.Kind = "stream"
)

func invalidEvent(record *events.Record, err error) events.Finding {
	effect := "it counts as unknown"
	switch record.Kind {
	case events.KindPause:
		effect = "it counts as a pause"
	case events.KindSilence:
		effect = "it mutes nothing"
	case events.KindUnreadable:
		effect = "it is ignored"
	}
	return events.Finding{
		Reason: ReasonInvalidEvent, Severity: events.SeverityWarning,
		Kind: record.Kind, Name: record.Name, Since: record.Stored.UTC(),
		Message: fmt.Sprintf("The last event of %s %s is invalid, so %s: %v", record.Kind, record.Name, effect, err),
	}
}

// watchBroken is critical only for nodes: without them nobody sees a cluster
// fail, while a denied list of anything else leaves just that unknown.
func watchBroken(source string, sync *events.Sync) events.Finding {
	severity := events.SeverityWarning
	if syncs.IsRetiring(sync) {
		severity = events.SeverityInfo
	} else if slices.Contains(sync.Kinds, events.KindNode) {
		severity = events.SeverityCritical
	}
	return events.Finding{
		Reason: ReasonWatchBroken, Severity: severity, Since: sync.Since,
		Message: fmt.Sprintf("Source %s may be missing changes: %s", source, cmp.Or(sync.Message, sync.Reason, "it gave no reason")),
	}
}

func dataLost(pause *events.Pause) events.Finding {
	return events.Finding{
		Reason: ReasonDataLost, Severity: events.SeverityCritical, Kind: KindStream, Name: events.Self,
		Message: fmt.Sprintf("The stream's files were damaged: %s. Objects may be missing or show an earlier state, "+
			"so outside writes are paused until rollcall resume.", pause.Lost),
	}
}

// keyFailing leaves out the count of attempts, which would rewrite the finding
// each time it doubles.
func keyFailing(failure *events.Failure) events.Finding {
	return events.Finding{
		Reason: ReasonKeyFailing, Severity: events.SeverityWarning, Since: failure.Since,
		Message: fmt.Sprintf("%s keeps failing at %s: %s", failure.Role, failure.Key, failure.Error),
	}
}

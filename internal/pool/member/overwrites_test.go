package member

import (
	"testing"

	"github.com/rollcall/rollcall/events"
)

func TestTriesAtOneCorrectionCountOnce(t *testing.T) {
	var o overwrites
	for sequence := range uint64(maxOverwrites) {
		for try := range 10 {
			if !o.take(&events.Record{Sequence: sequence}) {
				t.Fatalf("try %d at correction %d was refused", try+1, sequence+1)
			}
		}
	}
	if o.take(&events.Record{Sequence: maxOverwrites}) {
		t.Error("a correction past the limit was allowed")
	}
}

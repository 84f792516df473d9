package lease

import (
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestASpokeHearsOnlyOfItsOwnPools(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	for _, role := range []string{"triage", "nodeprobe", "watch"} {
		beat := heartbeat{ID: role + "-1", Entry: roster.Entry{Role: role}}
		if err := s.Append(t.Context(), message(memberSubject(role, nil, beat.ID), beat)); err != nil {
			t.Fatal(err)
		}
	}
	for spoke, want := range map[bool]string{true: "[nodeprobe watch]", false: "[nodeprobe triage watch]"} {
		table := NewTable(s, []string{"edge"})
		table.Spoke = spoke
		streamtest.Go(t, table.Run)
		eventually.NoError(t, func() error {
			var roles []string
			for _, m := range table.Roster().Members {
				roles = append(roles, m.Role)
			}
			if fmt.Sprint(roles) != want {
				return fmt.Errorf("with Spoke %t it knows of %v, want %s", spoke, roles, want)
			}
			return nil
		})
	}
}

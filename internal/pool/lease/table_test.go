package lease

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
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
		table := NewTable(s, []string{"edge", "shop"})
		if spoke {
			table.Spoke = []string{"nodeprobe"}
		}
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

func TestTheRosterOfACrowdLagsOnlyAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := NewTable(nil, nil)
		sink := &tableSink{t: table, contents: table.contents}
		join := func(n int) int {
			msg := message(memberSubject("watch", nil, strconv.Itoa(n)), heartbeat{})
			sink.Apply(stream.Message{Subject: msg.Subject, Body: msg.Data})
			return len(table.Roster().Members)
		}
		for n := 1; n <= crowd; n++ {
			if got := join(n); got != n {
				t.Fatalf("the roster has %d of %d members", got, n)
			}
		}
		if join(crowd+1) != crowd {
			t.Error("a crowd's roster was made again at once")
		}
		time.Sleep(crowdLag)
		if got := len(table.Roster().Members); got != crowd+1 {
			t.Errorf("the roster still has %d members", got)
		}
	})
}

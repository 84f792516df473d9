package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/doctor"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/disk"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// notifying is triage and notify on a data folder, and the webhook that they tell.
type notifying struct {
	*app.Server
	t    *testing.T
	stop func()

	mu    sync.Mutex
	heard []string
}

func startNotifying(t *testing.T, dir string) *notifying {
	t.Helper()
	n := &notifying{t: t}
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct {
			Transition string
			Data       events.Finding
		}
		_ = json.NewDecoder(r.Body).Decode(&notice) // what cannot be read is heard as nothing
		n.mu.Lock()
		defer n.mu.Unlock()
		n.heard = append(n.heard, notice.Transition+" "+notice.Data.Reason)
	}))
	t.Cleanup(hook.Close)
	cfg := config.New()
	err := cfg.Flags().Parse([]string{"--data-dir", dir, "--listen", "127.0.0.1:0", "--notify-webhook", hook.URL, "--notify-after", "0s"})
	if err == nil {
		n.Server, err = app.NewServer(t.Context(), cfg, []string{"triage", "notify"})
	}
	if err != nil {
		t.Fatal(err)
	}
	stopRun := streamtest.Go(t, n.Run)
	n.stop = sync.OnceFunc(func() { stopRun(); n.Close() })
	t.Cleanup(n.stop)
	n.answers("/readyz", http.StatusOK)
	return n
}

func (n *notifying) hears(notice string) {
	n.t.Helper()
	eventually.True(n.t, "the webhook has heard "+notice, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return slices.Contains(n.heard, notice)
	})
}

func (n *notifying) answers(path string, status int) {
	n.t.Helper()
	eventually.True(n.t, fmt.Sprint(path, " answers ", status), func() bool {
		answer := httptest.NewRecorder()
		n.Mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		return answer.Code == status
	})
}

func TestAFullDiskShowsEverywhereAndEndsByItself(t *testing.T) {
	d := disk.Small(t, 8<<20)
	n := startNotifying(t, d.Dir)
	examine(t, outcomes{"storage": doctor.OK, "stored data": doctor.OK}, "--data-dir", d.Dir)

	d.Fill()
	big := events.Changed("test", events.Fleet, "big", events.Opaque{Kind: "ballast", JSON: []byte(`{"x":"` + strings.Repeat("x", 100<<10) + `"}`)})
	if _, err := n.Stream.Publish(t.Context(), big); err == nil {
		t.Fatal("a full disk took a write")
	}
	n.hears("opened StorageFailing")
	n.answers("/livez", http.StatusServiceUnavailable)
	n.answers("/readyz", http.StatusServiceUnavailable)
	n.answers("/livez?exclude=storage", http.StatusOK)
	examine(t, outcomes{"storage": doctor.Failed, "data folder": doctor.Failed}, "--data-dir", d.Dir)

	d.Free()
	n.hears("resolved StorageFailing")
	n.answers("/readyz", http.StatusOK)
	examine(t, outcomes{"storage": doctor.OK, "stored data": doctor.OK}, "--data-dir", d.Dir)
}

func TestALossIsAFindingUntilWritesAreResumed(t *testing.T) {
	dir := t.TempDir()
	n := startNotifying(t, dir)
	streamtest.Publish(t, n.Stream, events.Changed("test", "prod", events.Self, events.Pause{Reason: "an incident"}))
	n.stop()
	disk.Flip(t, dir, stream.Events, "an incident")
	examine(t, outcomes{"stored data": doctor.Failed}, "--data-dir", dir)

	n = startNotifying(t, dir)
	if n.Mirror.View().Paused("prod", "healthcheck") == nil {
		t.Error("outside writes are not held")
	}
	n.hears("opened DataLost")
	streamtest.Publish(t, n.Stream, events.Deleted("test", stream.PauseAll()))
	n.hears("resolved DataLost")
}

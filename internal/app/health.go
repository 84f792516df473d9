package app

import (
	"fmt"
	"net/http"
)

// serveLive fails only while nothing can be stored. No restart mends that, or an
// outage of NATS, so a liveness probe asks with exclude=storage.
func (a *App) serveLive(w http.ResponseWriter, r *http.Request) {
	if !a.storageFails(w, r) {
		fmt.Fprintln(w, "ok")
	}
}

func (a *App) serveReady(w http.ResponseWriter, r *http.Request) {
	switch {
	case a.storageFails(w, r):
	case !a.Mirror.Live():
		http.Error(w, "the view is not following the stream", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

// storageFails answers the request if storage is failing and is not excluded. These
// routes need no token, so the answer leaves the cause, with its paths, to doctor.
func (a *App) storageFails(w http.ResponseWriter, r *http.Request) bool {
	if r.URL.Query().Get("exclude") == "storage" || a.Stream.Fault() == nil {
		return false
	}
	http.Error(w, "storage: nothing can be stored, as on a full disk; see rollcall doctor", http.StatusServiceUnavailable)
	return true
}

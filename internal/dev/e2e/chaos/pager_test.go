//go:build e2e

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/events"
)

// ownReasons are those with which rollcall reports trouble of its own. The machines
// are always well, so no other reason may page.
var ownReasons = []string{"WatchBroken", "NoWorker", "StreamFull", "StorageFailing", "DataLost"}

// pager is the webhook to which the deployment sends its critical findings.
type pager struct {
	url string

	mu sync.Mutex
	// pages counts, by reason, the findings that opened.
	pages map[string]int
	wrong []error
}

func startPager(t *testing.T) *pager {
	p := &pager{pages: map[string]int{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *pager) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var notice struct {
		Transition string
		Data       events.Finding
	}
	// A sender may be killed in the middle of a request.
	if json.NewDecoder(r.Body).Decode(&notice) != nil || notice.Transition != "opened" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	finding := notice.Data
	p.pages[finding.Reason]++
	if !slices.Contains(ownReasons, finding.Reason) {
		p.wrong = append(p.wrong, fmt.Errorf("false page: %s for %s: %s", finding.Reason, finding.Name, finding.Message))
	}
}

func (p *pager) violations() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return errors.Join(p.wrong...)
}

func (p *pager) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Sprint(p.pages)
}

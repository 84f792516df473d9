package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// progress is a line on a terminal that is written over. Elsewhere it is silent.
type progress struct {
	out io.Writer // nil if it is no terminal

	mu    sync.Mutex
	at    time.Time
	shown bool
}

func newProgress(out io.Writer) *progress {
	if !isTerminal(out) {
		out = nil
	}
	return &progress{out: out, at: time.Now()}
}

func (p *progress) show(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.out != nil && time.Since(p.at) > 200*time.Millisecond {
		fmt.Fprintf(p.out, "\r"+format+"\x1b[K", args...)
		p.at, p.shown = time.Now(), true
	}
}

func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.shown = false
	}
}

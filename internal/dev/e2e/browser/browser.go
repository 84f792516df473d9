// Package browser drives a real headless Chromium, found on PATH, over the
// DevTools protocol. The browser can resolve no name, so it reaches only loopback.
package browser

import (
	"bufio"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// object holds the parameters of a DevTools command.
type object = map[string]any

// A Page is one tab. Its methods fail the test on an error.
type Page struct {
	tb      testing.TB
	out     *os.File
	replies chan message
	session string
	serial  int

	mu       sync.Mutex
	requests []string
	problems []string
}

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *struct{ Message string }
}

// Open starts a browser that ends with the test, and returns its blank tab.
// It accepts the certificates in trusted, whoever has signed them.
func Open(tb testing.TB, trusted ...*x509.Certificate) *Page {
	tb.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir=" + tb.TempDir(),
	}
	var keys []string
	for _, cert := range trusted {
		digest := sha256.Sum256(cert.RawSubjectPublicKeyInfo)
		keys = append(keys, base64.StdEncoding.EncodeToString(digest[:]))
	}
	if len(keys) > 0 {
		args = append(args, "--ignore-certificate-errors-spki-list="+strings.Join(keys, ","))
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	commands, out, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	defer commands.Close()
	in, answers, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	defer answers.Close()
	cmd := proc.Command(tb, "chromium", args...)
	cmd.ExtraFiles = []*os.File{commands, answers}
	process := proc.Start(tb, cmd)
	tb.Cleanup(func() {
		out.Close() // the browser then shuts down, and its children with it
		process.Wait()
		in.Close()
	})

	p := &Page{tb: tb, out: out, replies: make(chan message, 1)}
	go p.read(in)
	var target struct{ TargetID, SessionID string }
	p.call("Target.createTarget", object{"url": "about:blank"}, &target)
	p.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target)
	p.session = target.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		p.call(domain+".enable", nil, nil)
	}
	p.call("Performance.enable", object{"timeDomain": "threadTicks"}, nil)
	p.call("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	p.Resize(1440, 900)
	return p
}

func (p *Page) read(in *os.File) {
	defer close(p.replies)
	reader := bufio.NewReader(in)
	for {
		data, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(data[:len(data)-1], &m) != nil {
			return
		}
		if m.ID != 0 {
			p.replies <- m
			continue
		}
		var event struct {
			Request struct{ URL string }
			Entry   struct{ Source, Level string }
		}
		_ = json.Unmarshal(m.Params, &event) // other events have other fields
		p.mu.Lock()
		switch {
		case m.Method == "Network.requestWillBeSent":
			p.requests = append(p.requests, event.Request.URL)
		case m.Method == "Runtime.exceptionThrown", event.Entry.Level == "error" && event.Entry.Source != "network":
			p.problems = append(p.problems, string(m.Params))
		}
		p.mu.Unlock()
	}
}

// call sends a command, and decodes its result unless that is nil.
func (p *Page) call(method string, params object, result any) {
	p.tb.Helper()
	p.serial++
	command := object{"id": p.serial, "method": method}
	if params != nil {
		command["params"] = params
	}
	if p.session != "" {
		command["sessionId"] = p.session
	}
	data, err := json.Marshal(command)
	if err == nil {
		_, err = p.out.Write(append(data, 0))
	}
	if err != nil {
		p.tb.Fatalf("%s: %v", method, err)
	}
	select {
	case reply, ok := <-p.replies:
		if !ok || reply.Error != nil {
			p.tb.Fatalf("%s failed, or the browser has gone: %v", method, reply.Error)
		}
		if result != nil {
			if err := json.Unmarshal(reply.Result, result); err != nil {
				p.tb.Fatalf("%s: %v", method, err)
			}
		}
	case <-time.After(eventually.Timeout):
		p.tb.Fatalf("%s: no reply", method)
	}
}

// Go opens a URL.
func (p *Page) Go(url string) {
	p.tb.Helper()
	p.call("Page.navigate", object{"url": url}, nil)
}

// Eval returns the value of a JavaScript expression or promise as text, or what it threw.
func (p *Page) Eval(expression string) string {
	p.tb.Helper()
	var reply struct {
		Result struct {
			Value       any
			Description string
		}
	}
	p.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &reply)
	if reply.Result.Value == nil {
		return reply.Result.Description
	}
	return fmt.Sprint(reply.Result.Value)
}

// Await waits until the value of an expression holds some text.
func (p *Page) Await(expression, want string) {
	p.tb.Helper()
	eventually.NoError(p.tb, func() error {
		if problems := p.failures(); len(problems) > 0 {
			p.tb.Fatalf("the page failed: %s", problems)
		}
		if got := p.Eval(expression); !strings.Contains(got, want) {
			return fmt.Errorf("%s is %q, without %q", expression, got, want)
		}
		return nil
	})
}

// Busy returns the processor time that the page's main thread has used.
func (p *Page) Busy() time.Duration {
	p.tb.Helper()
	var reply struct {
		Metrics []struct {
			Name  string
			Value float64
		}
	}
	p.call("Performance.getMetrics", nil, &reply)
	for _, metric := range reply.Metrics {
		if metric.Name == "TaskDuration" {
			return time.Duration(metric.Value * float64(time.Second))
		}
	}
	p.tb.Fatal("the browser gives no TaskDuration")
	return 0
}

// Requests returns every URL that the page has asked for.
func (p *Page) Requests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// failures returns the page's uncaught exceptions and violations of its content policy.
func (p *Page) failures() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.problems)
}

package age

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// liveNodes is the size of the cluster whose nodes are replaced.
const liveNodes = 500

// BenchmarkAge asks the same questions of 500 live nodes after 2,000 have been
// replaced, and after 20,000. It reports the processor time of each question, the
// command's and the server's together, and the ratio of the two.
func BenchmarkAge(b *testing.B) {
	for b.Loop() {
		young, old := costs(b, 2_000), costs(b, 20_000)
		for question, cost := range old {
			b.ReportMetric(1000*young[question], question+"-young-ms")
			b.ReportMetric(1000*cost, question+"-old-ms")
			b.ReportMetric(cost/young[question], question+"-ratio")
		}
	}
}

func costs(b *testing.B, replaced int) map[string]float64 {
	d := &deployment{b: b, dir: b.TempDir()}
	d.start()
	began := d.replace(replaced)
	d.awaitRest()
	recent, old := time.Now().Add(-time.Minute), began.Add(time.Since(began)/4)
	since := began.Add(time.Duration(liveNodes+replaced-20) * time.Second).Format(time.RFC3339)

	command := func(want string, args ...string) func() {
		return func() { binary.Await(b, 0, want, append(args, "--data-dir", d.dir)...) }
	}
	seconds := map[string]float64{}
	for question, ask := range map[string]func(){
		"status":    command("500 nodes", "status"),
		"explain":   command("Serving", "explain", "node", fmt.Sprint("node-", replaced+100)),
		"events":    command("deleted", "events", "--since", since),
		"at-recent": command("50[01] nodes", "status", "--at", recent.Format(time.RFC3339)),
		"at-old":    command("50[01] nodes", "status", "--at", old.Format(time.RFC3339)),
		"changes":   func() { d.get(d.url + "/api/v1/changes?limit=300") },
	} {
		// The median leaves out the server's periodic work, which any one question may coincide with.
		taken := make([]float64, 7)
		for i := range taken {
			before := d.cpu()
			ask()
			taken[i] = d.cpu() - before
		}
		slices.Sort(taken)
		seconds[question] = taken[len(taken)/2]
	}

	d.process.Stop()
	before := childrenCPU(b)
	const starts = 3
	for range starts {
		d.start()
		d.process.Stop()
	}
	seconds["start"] = (childrenCPU(b) - before) / starts
	return seconds
}

// BenchmarkHeapAfterChurn compares the live heap of a process that has seen 50,000
// nodes replaced, and has swept their history, with that of its restart.
func BenchmarkHeapAfterChurn(b *testing.B) {
	for b.Loop() {
		d := &deployment{b: b, dir: b.TempDir()}
		d.start("--retention", "10s")
		d.replace(50_000)
		d.awaitSweep()
		d.awaitRest()
		aged := d.heap()
		d.process.Stop()
		d.start()
		d.awaitRest()
		fresh := d.heap()
		d.process.Stop()
		b.ReportMetric(aged/(1<<20), "aged-MiB")
		b.ReportMetric(fresh/(1<<20), "fresh-MiB")
		b.ReportMetric(aged/fresh, "ratio")
	}
}

// deployment is one process with its embedded server. It runs no role that would
// overwrite the verdicts that the benchmark publishes.
type deployment struct {
	b             *testing.B
	dir           string
	process       *proc.Process
	url, pprofURL string
}

func (d *deployment) start(args ...string) {
	listen, pprof := proc.FreeAddr(d.b), proc.FreeAddr(d.b)
	d.url, d.pprofURL = "http://"+listen, "http://"+pprof
	d.process = binary.Start(d.b, append([]string{"run", "api", "capability", "triage", "--data-dir", d.dir, "--listen", listen, "--pprof-listen", pprof}, args...)...)
	d.process.WaitFor("running")
	d.get(d.url + "/api/v1/status")
}

// get waits for a successful reply, and returns it.
func (d *deployment) get(url string) (body []byte) {
	eventually.NoError(d.b, func() error {
		request, err := http.NewRequestWithContext(d.b.Context(), http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s", url, response.Status)
		}
		body, err = io.ReadAll(response.Body)
		return err
	})
	return body
}

func (d *deployment) connect() *stream.Stream {
	url, err := embedded.ReadURL(d.dir)
	if err != nil {
		d.b.Fatal(err)
	}
	return streamtest.Connect(d.b, stream.Options{URL: url})
}

// replace publishes a history that ends now, with a new node each second, and
// returns when it began. One node in ten is never replaced.
func (d *deployment) replace(replaced int) (began time.Time) {
	s := d.connect()
	defer s.Close()
	began = time.Now().Add(-time.Duration(liveNodes+replaced) * time.Second)
	var live [][]events.Ref
	var msgs []*nats.Msg
	for n := range liveNodes + replaced {
		add := func(event events.Event) {
			event.Time = began.Add(time.Duration(n) * time.Second)
			body, err := event.MarshalJSON()
			if err != nil {
				d.b.Fatal(err)
			}
			msgs = append(msgs, &nats.Msg{Subject: event.Subject(), Data: body})
		}
		if n >= liveNodes {
			for _, ref := range live[0] {
				add(events.Deleted("bench", ref))
			}
			live = live[1:]
		}
		var refs []events.Ref
		for _, event := range nodeEvents(n) {
			refs = append(refs, event.Ref)
			add(event)
		}
		if n >= liveNodes/10 {
			live = append(live, refs)
		}
		if len(msgs) >= 1000 || n == liveNodes+replaced-1 {
			if err := s.Append(d.b.Context(), msgs...); err != nil {
				d.b.Fatal(err)
			}
			msgs = nil
		}
	}
	return began
}

// nodeEvents returns a healthy node and its verdict.
func nodeEvents(n int) []events.Event {
	name, address, now := fmt.Sprint("node-", n), fmt.Sprintf("127.1.%d.%d", n/250, n%250+1), time.Now()
	node := events.Node{
		UID: uuid.NewString(), BootID: uuid.NewString(), Created: now, Pool: "web", Zone: "us-east1-b", ProviderID: "gce://shop/us-east1-b/" + name,
		Labels: map[string]string{
			"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"topology.kubernetes.io/zone": "us-east1-b", "node.kubernetes.io/instance-type": "n2-standard-8",
		},
		Addresses: []events.Address{{Type: "InternalIP", Address: address}}, Ready: events.StatusTrue, KubeletVersion: "v1.34.3",
	}
	probe := events.Probe{Verdict: events.VerdictHealthy, Reason: "Serving", Since: now, UID: node.UID, BootID: node.BootID, Address: address}
	return []events.Event{events.Changed("bench", "prod", name, node), events.Changed("bench", "prod", name, probe)}
}

// awaitSweep waits until the stream holds little but the live nodes and their verdicts.
func (d *deployment) awaitSweep() {
	s := d.connect()
	defer s.Close()
	for ; ; time.Sleep(time.Second) {
		if info, err := s.Info(d.b.Context(), stream.Events); err == nil && info.State.Msgs < 2*liveNodes+100 {
			return
		}
	}
}

// awaitRest waits until neither the events nor the checkpoints have changed for
// longer than the janitor takes to notice that there is work.
func (d *deployment) awaitRest() {
	s := d.connect()
	defer s.Close()
	type contents struct{ last, count uint64 }
	for last := [2]contents{}; ; time.Sleep(12 * time.Second) {
		var now [2]contents
		for i, name := range []string{stream.Events, stream.Checkpoints} {
			if info, err := s.Info(d.b.Context(), name); err == nil {
				now[i] = contents{info.State.LastSeq, info.State.Msgs}
			}
		}
		if now == last {
			return
		}
		last = now
	}
}

// cpu returns the processor time of the process and of all finished commands, in seconds.
func (d *deployment) cpu() float64 {
	metrics, err := binary.Metrics(d.url)
	if err != nil {
		d.b.Fatal(err)
	}
	return metrics["process_cpu_seconds_total"] + childrenCPU(d.b)
}

func childrenCPU(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// heap returns the bytes that are live after two collections, which empty sync.Pools.
func (d *deployment) heap() float64 {
	url := d.pprofURL + "/debug/pprof/heap?gc=1&debug=1"
	d.get(url)
	bytes, err := strconv.ParseFloat(string(regexp.MustCompile(`# HeapAlloc = (\d+)`).FindSubmatch(d.get(url))[1]), 64)
	if err != nil {
		d.b.Fatal(err)
	}
	return bytes
}

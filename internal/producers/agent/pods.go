package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// A watch stays open on a frozen API server, so the agent also pings it. Every
// node does, so pings are rare unless one has failed or a pod is suspected.
const (
	idlePing    = 30 * time.Second
	busyPing    = 5 * time.Second
	readTimeout = 5 * time.Second
)

var errNotListed = errors.New("the agent has not listed the node's Pods yet")

// PodWatch implements [Pods] on an API server. It needs to get, list and watch
// pods, and keeps only their UIDs.
type PodWatch struct {
	client *kube.Client
	node   string
	wake   chan struct{}

	mu       sync.Mutex
	uids     map[string]string // by namespace/name
	has      map[string]bool
	watchErr error
	readErr  error
	suspects []events.RuntimePod
	gone     map[string]bool // the outcome of each suspect's read, by UID
}

// NewPodWatch returns a watch of one node's pods. It makes no request until it runs.
func NewPodWatch(c *kube.Client, node string) *PodWatch {
	return &PodWatch{client: c, node: node, wake: make(chan struct{}, 1), watchErr: errNotListed}
}

// runtimeUID returns the UID that the runtime knows a pod by.
func runtimeUID(pod *projection.Object) string {
	return cmp.Or(pod.Annotations[cri.KeyConfigHash], pod.UID)
}

// Run implements [Pods].
func (w *PodWatch) Run(ctx context.Context) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", w.node).String()
	informer := kube.Informer{
		Client: w.client,
		API:    projection.API{Kind: "Pod", Resource: "pods", FieldSelector: onNode, MetadataOnly: true},
		Trim:   projection.Trimmer(func(pod *projection.Object) (string, struct{}) { return runtimeUID(pod), struct{}{} }),
		Sink:   podSink{w, zerolog.Ctx(ctx)},
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { informer.Run(ctx) })
	for wait := idlePing; ; {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-time.After(wait):
		}
		w.mu.Lock()
		suspects, gone := w.suspects, maps.Clone(w.gone)
		w.mu.Unlock()

		gone, err := w.read(ctx, suspects, gone)
		w.mu.Lock()
		w.gone = gone
		if ctx.Err() == nil {
			w.note(zerolog.Ctx(ctx), &w.readErr, err)
		}
		w.mu.Unlock()
		wait = idlePing
		if err != nil || len(suspects) > 0 {
			wait = busyPing
		}
	}
}

// read pings the server, and gets each suspect that is not known to be gone. A
// UID never comes back, so one such read is enough.
func (w *PodWatch) read(ctx context.Context, suspects []events.RuntimePod, known map[string]bool) (map[string]bool, error) {
	if err := w.get(ctx, "/version", new(struct{})); err != nil && !withheld(err) {
		w.client.CloseIdle()
		return nil, err
	}
	gone := make(map[string]bool, len(suspects))
	for _, suspect := range suspects {
		gone[suspect.UID] = known[suspect.UID]
		if gone[suspect.UID] || suspect.Namespace == "" || suspect.Name == "" {
			continue
		}
		holder, found, err := w.lookUp(ctx, suspect.Namespace, suspect.Name)
		if err != nil {
			return nil, err
		}
		gone[suspect.UID] = !found || holder != "" && holder != suspect.UID
	}
	return gone, nil
}

// lookUp returns the runtime UID of the pod that has a name now, on any node.
// Where a get is denied or not routed, it lists that one name.
func (w *PodWatch) lookUp(ctx context.Context, namespace, name string) (uid string, found bool, err error) {
	var pod projection.Object
	err = w.get(ctx, "/api/v1/namespaces/"+url.PathEscape(namespace)+"/pods/"+url.PathEscape(name), &pod)
	if status, ok := errors.AsType[*kube.StatusError](err); ok && status.Code == http.StatusNotFound && status.Message != "" {
		return "", false, nil // a proxy's 404 has no message
	}
	if !withheld(err) {
		return runtimeUID(&pod), true, err
	}

	var list struct {
		Kind  string
		Items []projection.Object
	}
	selector := fields.Set{"metadata.namespace": namespace, "metadata.name": name}.String()
	if err := w.get(ctx, "/api/v1/pods?fieldSelector="+url.QueryEscape(selector), &list); err != nil {
		return "", false, err
	}
	if list.Kind != "PodList" {
		return "", false, errors.New("the reply is not a list of Pods")
	}
	for _, pod := range list.Items {
		if pod.Namespace == namespace && pod.Name == name {
			return runtimeUID(&pod), true, nil
		}
	}
	return "", false, nil
}

// withheld reports whether the server answered, but does not serve us a path.
func withheld(err error) bool {
	code := kube.Code(err)
	return code == http.StatusForbidden || code == http.StatusNotFound
}

func (w *PodWatch) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return w.client.Get(ctx, path, into)
}

// note stores a failure in words that stay the same while it lasts, since they
// are published, and logs its detail once. The caller holds mu.
func (w *PodWatch) note(log *zerolog.Logger, slot *error, err error) {
	var stable error
	switch code := kube.Code(err); {
	case err == nil:
	case code == 0:
		stable = fmt.Errorf("the API server at %s does not answer", w.client.Host())
	case code == http.StatusForbidden:
		stable = errors.New("the agent needs the rights to get, list and watch pods")
	default:
		stable = fmt.Errorf("the API server at %s answers %d %s", w.client.Host(), code, http.StatusText(code))
	}
	if stable != nil && (*slot == nil || (*slot).Error() != stable.Error()) {
		log.Warn().Err(err).Msg("cannot read the node's Pods")
	}
	*slot = stable
}

// Err implements [Pods].
func (w *PodWatch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.readErr, w.watchErr)
}

// Has implements [Pods].
func (w *PodWatch) Has(uid string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.has[uid]
}

// Gone implements [Pods].
func (w *PodWatch) Gone(suspects []events.RuntimePod) map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.suspects = suspects
	for _, suspect := range suspects {
		if _, read := w.gone[suspect.UID]; !read {
			retry.Wake(w.wake)
		}
	}
	return w.gone // replaced, never changed
}

// podSink takes a PodWatch's informer events. An item's target is its UID.
type podSink struct {
	*PodWatch
	log *zerolog.Logger
}

func (s podSink) Replace(items []projection.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.uids = map[string]string{}
	s.has = map[string]bool{}
	s.watchErr = nil
	for _, item := range items {
		s.uids[item.Key] = item.Target
		s.has[item.Target] = true
	}
}

func (s podSink) Put(item projection.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.has, s.uids[item.Key])
	delete(s.uids, item.Key)
	if item.Target != "" {
		s.uids[item.Key] = item.Target
		s.has[item.Target] = true
	}
}

func (s podSink) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(s.log, &s.watchErr, err)
}

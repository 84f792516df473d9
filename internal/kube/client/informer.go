package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/rollcall/rollcall/internal/kube/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// Sink receives a resource's objects, one call at a time. It must not block.
type Sink interface {
	// Replace gives a complete listing.
	Replace([]projection.Item)
	// Put gives one change. An item with no target is a removal.
	Put(projection.Item)
	// Fail says that changes may be missed until the next Replace. [Unlisted]
	// classifies the error.
	Fail(error)
}

// Unlisted returns what an informer's error means for a listing:
// [projection.ErrAbsent], [projection.ErrDenied] or [projection.ErrUnread].
func Unlisted(err error) error {
	switch Code(err) {
	case http.StatusNotFound:
		return projection.ErrAbsent
	case http.StatusForbidden:
		return projection.ErrDenied
	}
	return projection.ErrUnread
}

// Informer keeps a [Sink] in step with one resource.
//
// It runs client-go's reflector over a list and watch of its own, which trim
// each object as it is decoded and report the failures that a stock informer
// retries in silence. Nothing here notices a frozen server: that takes a ping.
type Informer struct {
	Client *Client
	API    projection.API
	// FieldSelector narrows the read further.
	FieldSelector string
	// Trim is as in [projection.Resource].
	Trim func(object []byte) (projection.Meta, projection.Item, error)
	Sink Sink
	// Poll is the time between polls, and between tries of a resource that is
	// absent or denied. Zero means a minute.
	Poll time.Duration
	// Installed, if set, signals that an absent API may have appeared.
	Installed <-chan struct{}
	// MustWatch makes it a failure if the resource may be listed but not
	// watched. Otherwise it is then polled.
	MustWatch bool
	// BeforeRelist, if set, can fail every list but the first.
	BeforeRelist func(context.Context) error
}

// Run blocks until ctx ends, and retries every failure.
func (i Informer) Run(ctx context.Context) {
	if i.Poll == 0 {
		i.Poll = time.Minute
	}
	delays := retry.Forever(100*time.Millisecond, min(i.Poll, 10*time.Second))
	var installing time.Time // until then, a new CRD may not be served yet

	for first := true; ; first = false {
		began := time.Now()
		var polled bool
		var err error
		if !first && i.BeforeRelist != nil {
			err = i.BeforeRelist(ctx)
		}
		if err == nil {
			polled, err = i.once(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			i.Sink.Fail(err)
		}
		if err == nil && polled || time.Since(began) > time.Minute {
			delays.Reset()
		}

		absent, denied := Code(err) == http.StatusNotFound, Code(err) == http.StatusForbidden
		delay := i.Poll
		if settled := denied || absent && began.After(installing) || polled && err == nil; !settled {
			delay = delays.NextBackOff()
		}
		var installed <-chan struct{}
		if absent || polled {
			installed = i.Installed
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		case <-installed:
			delays.Reset()
			installing = time.Now().Add(2 * time.Second)
		}
	}
}

// once polls, or lists and then watches until the watch cannot be resumed.
func (i Informer) once(ctx context.Context) (polled bool, err error) {
	s := &source{Informer: i}
	if i.API.Poll || i.API.Path != "" {
		if s.listed, _, err = s.list(ctx); err == nil {
			s.deliver()
		}
		return true, err
	}
	// The sink hears of every failure, so the reflector need not log them.
	quiet := klog.NewContext(ctx, klog.Logger{})
	err = cache.NewReflectorWithOptions(s, &trimmed{}, store{s}, cache.ReflectorOptions{Name: i.API.String()}).ListAndWatchWithContext(quiet)
	if failure := s.failure.Load(); failure != nil {
		err = *failure
	}
	if code := Code(err); s.listed != nil && !i.MustWatch && (code == http.StatusForbidden || code == http.StatusMethodNotAllowed) {
		s.deliver()
		return true, nil
	}
	return false, err
}

// deliver gives the sink the listing, if it has not had it.
func (s *source) deliver() {
	if s.listed != nil {
		s.Sink.Replace(s.listed)
		s.listed = nil
	}
}

// errStop ends a reflector. It hides the cause, which the reflector would
// retry forever if it were a refused connection.
var errStop = errors.New("the list or watch failed")

func (s *source) fail(err error) error {
	s.failure.CompareAndSwap(nil, &err)
	return errStop
}

// List and Watch are required by [cache.ListerWatcher]. The reflector calls
// their twins with a context.
func (s *source) List(metav1.ListOptions) (runtime.Object, error) { return nil, errors.ErrUnsupported }
func (s *source) Watch(metav1.ListOptions) (watch.Interface, error) {
	return nil, errors.ErrUnsupported
}

// IsWatchListSemanticsUnSupported makes the reflector list in pages, which
// every server can and which has a deadline.
func (s *source) IsWatchListSemanticsUnSupported() bool { return true }

// ListWithContext ignores the resource version on offer: a cache that lags
// could make a live object look deleted.
func (s *source) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	items, version, err := s.list(ctx)
	if err != nil {
		return nil, s.fail(err)
	}
	s.listed = items
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
}

// trimmed is an item in the shape that a reflector handles.
type trimmed struct {
	metav1.TypeMeta
	version string
	item    projection.Item
}

func (t *trimmed) DeepCopyObject() runtime.Object { return new(*t) }
func (t *trimmed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{ResourceVersion: t.version}
}

// store passes what a reflector would cache on to a sink.
type store struct{ *source }

func (s store) Add(object any) error { return s.Update(object) }
func (s store) Resync() error        { return nil }

func (s store) Update(object any) error {
	s.Sink.Put(object.(*trimmed).item)
	return nil
}

func (s store) Delete(object any) error {
	s.Sink.Put(projection.Item{Key: object.(*trimmed).item.Key})
	return nil
}

// Replace has nothing to do: the source holds the listing until its watch opens.
func (s store) Replace([]any, string) error { return nil }

package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/producers/projection"
)

// watchTime is how long the server is asked to keep a watch open, at least. Up
// to as much again is added, so that watches do not all end together.
const watchTime = 5 * time.Minute

// Watch passes the sink the changes after a listing that was made elsewhere, of
// an API in version v1. It returns when the watch cannot be resumed.
func (i Informer) Watch(ctx context.Context, resourceVersion string) error {
	from := position{collection: collection(i.API, "v1"), resourceVersion: resourceVersion}
	changes, err := i.openWatch(ctx, from)
	if err != nil {
		return err
	}
	return i.follow(ctx, changes, from)
}

// openWatch returns the stream of the changes after a position.
func (i Informer) openWatch(ctx context.Context, from position) (io.ReadCloser, error) {
	query := i.query()
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", strconv.FormatBool(!from.few))
	query.Set("resourceVersion", from.resourceVersion)
	query.Set("timeoutSeconds", strconv.Itoa(int((watchTime + rand.N(watchTime)).Seconds())))

	return WhileThrottled(ctx, func() (io.ReadCloser, error) {
		// A connection that died in silence must not outlast the server's own timeout.
		ctx, cancel := context.WithTimeout(ctx, 2*watchTime+replyTimeout)
		body, err := i.Client.open(ctx, http.MethodGet, from.collection+"?"+query.Encode(), i.accept("PartialObjectMetadata"), nil)
		if err != nil {
			cancel()
			return nil, err
		}
		return cancelOnClose{body, cancel}, nil
	})
}

// cancelOnClose is a reply's body that owns its request's context.
type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}

// follow passes an open watch's changes to the sink, and resumes it whenever it
// ends. It returns nil if a new list is called for.
func (i Informer) follow(ctx context.Context, changes io.ReadCloser, at position) error {
	for {
		opened, before := time.Now(), at
		err := i.deliver(changes, &at)
		_ = changes.Close() // it was only read
		if err != nil {
			return err
		}
		if at == before && time.Since(opened) < time.Second {
			return nil // something cuts watches short, and resuming would spin
		}
		// If the watch ended because the server is gone, this finds out.
		changes, err = i.openWatch(ctx, at)
		if err != nil {
			return err
		}
	}
}

// deliver passes changes to the sink until their stream ends, and moves at along.
func (i Informer) deliver(changes io.Reader, at *position) error {
	decoder := json.NewDecoder(changes)
	for {
		var event watchEvent
		err := decoder.Decode(&event)
		if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
			return fmt.Errorf("watching %s: %w", i.API, err)
		}
		if err != nil {
			return nil // however a stream ends, it can be resumed
		}
		meta, err := i.apply(event)
		if err != nil {
			return err
		}
		at.resourceVersion = meta.ResourceVersion
	}
}

type watchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// apply passes one event to the sink, and returns its object's metadata.
func (i Informer) apply(event watchEvent) (projection.Meta, error) {
	switch event.Type {
	case "ADDED", "MODIFIED", "DELETED":
		meta, item, err := i.trim(event.Object)
		if err != nil {
			return meta, err
		}
		if event.Type == "DELETED" {
			item = projection.Item{Key: item.Key}
		}
		i.Sink.Put(item)
		return meta, nil
	case "BOOKMARK": // it holds only a resource version, so it is no object to trim
		var bookmark projection.Object
		err := json.Unmarshal(event.Object, &bookmark)
		return bookmark.Meta, err
	case "ERROR":
		var status metav1.Status
		if err := json.Unmarshal(event.Object, &status); err != nil {
			return projection.Meta{}, fmt.Errorf("watching %s: %w", i.API, err)
		}
		failure := &StatusError{Code: int(status.Code), Message: status.Message}
		if status.Details != nil {
			failure.retryAfter = time.Duration(status.Details.RetryAfterSeconds) * time.Second
		}
		return projection.Meta{}, failure
	}
	return projection.Meta{}, fmt.Errorf("watching %s: %.40q is not a type of watch event", i.API, event.Type)
}

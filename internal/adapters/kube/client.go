package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// maxReply limits a reply that is read whole.
const maxReply = 512 << 20

// Client makes requests to one API server. It is safe for concurrent use.
type Client struct {
	http      *http.Client
	transport *Transport
	skew      atomic.Int64 // the server's clock less ours
	// handshake is that of the connection which gave the last reply.
	handshake atomic.Pointer[tls.ConnectionState]

	groups groups
}

// New returns a client. It makes no request.
func New(config *rest.Config) (*Client, error) { return Context{Config: config}.Client() }

// Client returns a client that takes up the cluster's new credentials as they
// come. It makes no request.
func (c Context) Client() (*Client, error) {
	transport, err := c.Transport()
	if err != nil {
		return nil, err
	}
	// The transport adds credentials to every request, so a redirect would
	// carry them to any host.
	refuse := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{transport: transport, http: &http.Client{Transport: transport, CheckRedirect: refuse}}, nil
}

// Host returns the server's host and port.
func (c *Client) Host() string { return c.transport.Server.Host }

// Moved is [Transport.Moved].
func (c *Client) Moved() bool { return c.transport.Moved() }

// Now returns the time by the server's clock, to within a second or two.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// CloseIdle drops unused connections, so that the next request dials afresh.
func (c *Client) CloseIdle() { c.transport.CloseIdleConnections() }

// Get decodes the JSON at a path, which may end in a query.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	body, err := c.Do(ctx, http.MethodGet, path, "", nil)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the reply to %s is not what a Kubernetes API server sends: %w", path, err)
	}
	return nil
}

// Do makes one request, without retries, and returns the reply's body. Any
// status but 2xx is a [*StatusError].
func (c *Client) Do(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	header := http.Header{"Accept": {"application/json, */*"}}
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	reply, err := c.open(ctx, method, path, header, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close() // once it is read to its end, the connection can be used again
	return io.ReadAll(http.MaxBytesReader(nil, reply, maxReply))
}

func (c *Client) open(ctx context.Context, method, path string, header http.Header, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.transport.Server.String(), "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.send(request)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // the URL would make equal faults read differently
		}
		return nil, err
	}
	c.handshake.Store(response.TLS)
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew.Store(int64(time.Until(date)))
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, readStatusError(response)
}

// send returns when the request's context ends, even while a credential plugin
// hangs: client-go runs those without one.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	done := make(chan result)
	go func() {
		response, err := c.http.Do(request)
		select {
		case done <- result{response, err}:
		case <-request.Context().Done():
			if err == nil {
				_ = response.Body.Close() // nobody is left to tell
			}
		}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

// Package gce is the adapter for Google Compute Engine. Every request passes
// [Client.do], which paces, times, counts, classifies and retries it.
package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/rollcall/rollcall/internal/cloud/call"
)

// DefaultEndpoint is Google's public endpoint.
const DefaultEndpoint = "https://compute.googleapis.com/compute/v1/"

// retries is how often a request is repeated before its caller hears of it.
const retries = 3

// Config says how to reach Compute Engine, and as whom.
type Config struct {
	// Endpoint ends in /compute/v1/. Empty means [DefaultEndpoint]. A loopback
	// endpoint is sent no credentials.
	Endpoint string
	// Impersonate is a service account to act as. Empty means the Application
	// Default Credentials themselves.
	Impersonate string
	// Limits paces requests. Clients should share one, since Google's quotas
	// are per project. Nil means no pacing.
	Limits *Limits
	// Meter counts requests. It may be nil.
	Meter *call.Meter
	// Timeout is the deadline of each request. Zero means 30 s.
	Timeout time.Duration
	// HTTPClient, if set, is used as it is, and no credentials are sought.
	HTTPClient *http.Client
}

// Client calls Compute Engine as one identity. It is safe for concurrent use.
type Client struct {
	config Config
	// transport carries authenticated requests, and those for tokens. Only
	// tests set it.
	transport http.RoundTripper

	mu   sync.Mutex
	conn *conn
}

// conn is an authenticated connection.
type conn struct {
	*compute.Service
	http *http.Client
}

// New returns a client. It looks for credentials on first use, and again until
// it finds them, so that their absence is reported like any failed call.
func New(config Config) *Client {
	config.Endpoint = strings.TrimSuffix(cmp.Or(config.Endpoint, DefaultEndpoint), "/") + "/"
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	return &Client{config: config}
}

func (c *Client) connect() (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		return c.conn, nil
	}
	client, err := c.authenticate()
	if err != nil {
		return nil, &Error{Class: Denied, Message: fmt.Sprintf("no usable Google credentials: %v", err)}
	}
	service, err := compute.NewService(context.Background(), option.WithEndpoint(c.config.Endpoint), option.WithHTTPClient(client))
	if err != nil {
		return nil, err
	}
	service.UserAgent = "rollcall"
	c.conn = &conn{Service: service, http: client}
	return c.conn, nil
}

// method names a request for the rate limit and the metrics.
type method struct {
	project, resource, verb string
	// version is v1, beta or alpha. Empty means v1.
	version string
}

// do makes one request, such as one page of a list, and repeats it while it
// fails in a way that may pass. send must therefore be idempotent. An error is
// an [*Error], or the context's.
func (c *Client) do(ctx context.Context, m method, send func(context.Context, *conn) error) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	labels := call.Labels{Cloud: "gce", Resource: m.resource, Verb: m.verb, Version: cmp.Or(m.version, "v1")}
	limit := c.config.Limits.of(m.project)
	delays := backoff.NewExponentialBackOff(backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMultiplier(3), backoff.WithMaxElapsedTime(0))

	return backoff.Retry(func() error {
		if err := limit.wait(ctx); err != nil {
			return backoff.Permanent(err)
		}
		attempt, cancel := context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
		start := time.Now()
		err := send(attempt, conn)
		switch {
		case err == nil:
			c.config.Meter.Observe(labels, call.OK, time.Since(start))
			limit.accepted()
			return nil
		case errors.Is(ctx.Err(), context.Canceled):
			c.config.Meter.Observe(labels, "canceled", time.Since(start))
			return backoff.Permanent(ctx.Err())
		}
		failure := classify(err)
		c.config.Meter.Observe(labels, string(failure.Class), time.Since(start))
		switch class := failure.Class; {
		case class == RateLimited:
			limit.throttled()
			return failure
		case class == NotReady, class == Unavailable && failure.status != http.StatusNotFound: // a route does not appear in a second
			return failure
		default:
			return backoff.Permanent(failure)
		}
	}, backoff.WithContext(backoff.WithMaxRetries(delays, retries), ctx))
}

// pages calls page with each token of a list, starting with none, until it
// returns no next one. Each page is a request of its own.
func (c *Client) pages(ctx context.Context, m method, page func(ctx context.Context, conn *conn, token string) (next string, err error)) error {
	err := call.Pages(func(token string) (next string, err error) {
		err = c.do(ctx, m, func(ctx context.Context, conn *conn) (err error) {
			next, err = page(ctx, conn, token)
			return err
		})
		return next, err
	})
	if endless, ok := errors.AsType[*call.Error](err); ok {
		return &Error{Class: Unavailable, Message: m.resource + ": " + endless.Message}
	}
	return err
}

// resourcePath returns a link from projects/ on. Links to one resource differ
// in host and API version, so only their paths can be compared.
func resourcePath(link string) string {
	if _, path, ok := strings.Cut(link, "/projects/"); ok && !strings.HasPrefix(link, "projects/") {
		return "projects/" + path
	}
	return link
}

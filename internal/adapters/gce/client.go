// Package gce is the adapter for Google Compute Engine. Every request passes
// [Client.do].
package gce

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/rollcall/rollcall/internal/adapters/request"
)

// DefaultEndpoint is Google's public endpoint.
const DefaultEndpoint = "https://compute.googleapis.com/compute/v1/"

const (
	// v1Date is the dated version of v1 that the generated client asks for.
	v1Date = "2026-11-01"
	// maxReplyBytes admits a page of 500 templates with all the metadata that each may have.
	maxReplyBytes = 256 << 20
)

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
	Meter *request.Meter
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
	groups    *Groups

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
	c := &Client{config: config}
	c.groups = &Groups{client: c}
	return c
}

func (c *Client) connect() (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		return c.conn, nil
	}
	client, err := c.authenticate()
	if err != nil {
		return nil, request.Errorf(request.Denied, "no usable Google credentials: %v", err)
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

func (m method) api() string { return cmp.Or(m.version, "v1") }

// do makes one request, as [request.Call.Do] does.
func (c *Client) do(ctx context.Context, m method, send func(context.Context, *conn) error) error {
	conn, err := c.connect()
	if err != nil {
		return err
	}
	call := request.Call{
		Labels: request.Labels{Cloud: "gce", Resource: m.resource, Verb: m.verb, Version: m.api()},
		Meter:  c.config.Meter, Limit: c.config.Limits.of(m.project), Timeout: c.config.Timeout,
	}
	return call.Do(ctx, func(ctx context.Context) *request.Error { return classify(send(ctx, conn)) })
}

// send makes one request in any version of the API. path follows the project's.
func (c *Client) send(ctx context.Context, conn *conn, m method, verb, path string, query url.Values, body document, reply any) error {
	root := c.config.Endpoint
	if m.api() != "v1" {
		root = strings.TrimSuffix(root, "v1/") + m.api() + "/"
	}
	var content []byte
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		content = encoded
	}
	query.Set("prettyPrint", "false")
	address := root + "projects/" + url.PathEscape(m.project) + "/" + path + "?" + query.Encode()
	req, err := http.NewRequestWithContext(ctx, verb, address, bytes.NewReader(content))
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", conn.UserAgent)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if m.api() == "v1" {
		req.Header.Set("X-Goog-Api-Version", v1Date)
	}
	response, err := conn.http.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := googleapi.CheckResponse(response); err != nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(reply); err != nil {
		return fmt.Errorf("reading the reply: %w", err)
	}
	return nil
}

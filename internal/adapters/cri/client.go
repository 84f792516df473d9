package cri

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// maxReplyBytes limits one reply from a runtime. It is the kubelet's own limit.
const maxReplyBytes = 16 << 20

// readOnlyService is all that this package may ask of a runtime. The same socket starts
// processes as root, so the full client is never held.
type readOnlyService interface {
	Version(context.Context, *runtimeapi.VersionRequest, ...grpc.CallOption) (*runtimeapi.VersionResponse, error)
	ListContainers(context.Context, *runtimeapi.ListContainersRequest, ...grpc.CallOption) (*runtimeapi.ListContainersResponse, error)
	ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption) (*runtimeapi.ListPodSandboxResponse, error)
	StreamContainers(
		context.Context, *runtimeapi.StreamContainersRequest, ...grpc.CallOption,
	) (grpc.ServerStreamingClient[runtimeapi.StreamContainersResponse], error)
	StreamPodSandboxes(
		context.Context, *runtimeapi.StreamPodSandboxesRequest, ...grpc.CallOption,
	) (grpc.ServerStreamingClient[runtimeapi.StreamPodSandboxesResponse], error)
	ContainerStatus(context.Context, *runtimeapi.ContainerStatusRequest, ...grpc.CallOption) (*runtimeapi.ContainerStatusResponse, error)
}

// Client reads one runtime. It connects on first use, and again on the call
// after a failure. Every call needs a context with a deadline: that is what
// tells a hung runtime. A Client is not safe for concurrent use.
type Client struct {
	path    string
	conn    *grpc.ClientConn
	runtime readOnlyService
	// These hold the last listing by ID, so that each entry is decoded once.
	knownContainers map[string]Container
	knownSandboxes  map[string]Sandbox
}

// NewClient returns a client for the socket at path.
func NewClient(path string) *Client { return &Client{path: path} }

// Close drops the connection.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // fails only if already closed
		c.conn, c.runtime = nil, nil
	}
}

// AwaitClose returns when the runtime closes the connection, as it does by ending,
// or when ctx ends. Without a connection it waits for ctx.
func (c *Client) AwaitClose(ctx context.Context) {
	if c.conn == nil {
		<-ctx.Done()
		return
	}
	c.conn.WaitForStateChange(ctx, connectivity.Ready)
}

// Version returns the runtime and its version, as containerd://1.7.2.
func (c *Client) Version(ctx context.Context) (string, error) {
	var version string
	err := c.call(ctx, func() error {
		reply, err := c.runtime.Version(ctx, &runtimeapi.VersionRequest{})
		version = reply.GetRuntimeName() + "://" + strings.TrimPrefix(reply.GetRuntimeVersion(), "v")
		return err
	})
	if err != nil {
		return "", err
	}
	return version, nil
}

// List returns every container and sandbox, in no order. Containers are listed
// first, so a container's sandbox is missing only if both have been removed.
func (c *Client) List(ctx context.Context) (Listing, error) {
	var listing Listing
	err := c.call(ctx, func() (err error) {
		listing.Containers, err = c.containers(ctx)
		if err != nil {
			return err
		}
		listing.Sandboxes, err = c.sandboxes(ctx)
		return err
	})
	if err != nil {
		return Listing{}, err
	}
	return listing, nil
}

// Inspect adds to each container what a list leaves out: the name of its image
// and its exit code. One that has been removed meanwhile stays as it is.
func (c *Client) Inspect(ctx context.Context, containers []Container) error {
	return c.call(ctx, func() error {
		for i := range containers {
			container := &containers[i]
			reply, err := c.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: container.ID})
			switch status.Code(err) {
			case codes.OK:
			case codes.NotFound, codes.Unknown, codes.Unimplemented:
				continue
			default:
				return err
			}
			if image := imageOf(reply.GetStatus().GetImage()); image != "" {
				container.Image = image
			}
			if reply.GetStatus().GetState() == runtimeapi.ContainerState_CONTAINER_EXITED {
				container.State, container.ExitCode = Exited, new(reply.GetStatus().GetExitCode())
			}
		}
		return nil
	})
}

func (c *Client) containers(ctx context.Context) ([]Container, error) {
	reply, err := c.runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	items := reply.GetContainers()
	if status.Code(err) == codes.ResourceExhausted {
		items, err = streamed(ctx, err, c.runtime.StreamContainers, (*runtimeapi.StreamContainersResponse).GetContainers)
	}
	if err != nil {
		return nil, err
	}
	containers := decodeNew(&c.knownContainers, items, newContainer)
	for i, item := range items {
		containers[i].State = stateOf(item.GetState())
	}
	return containers, nil
}

func (c *Client) sandboxes(ctx context.Context) ([]Sandbox, error) {
	reply, err := c.runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	items := reply.GetItems()
	if status.Code(err) == codes.ResourceExhausted {
		items, err = streamed(ctx, err, c.runtime.StreamPodSandboxes, (*runtimeapi.StreamPodSandboxesResponse).GetPodSandboxes)
	}
	if err != nil {
		return nil, err
	}
	sandboxes := decodeNew(&c.knownSandboxes, items, newSandbox)
	for i, item := range items {
		sandboxes[i].Ready = item.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY
	}
	return sandboxes, nil
}

// decodeNew returns the decoded form of each item, from known where it can. It
// leaves known with exactly these items.
func decodeNew[Item interface{ GetId() string }, T any](known *map[string]T, items []Item, decode func(Item) T) []T {
	values := make([]T, len(items))
	same := len(items) == len(*known)
	for i, item := range items {
		value, ok := (*known)[item.GetId()]
		if !ok {
			value = decode(item)
			same = false
		}
		values[i] = value
	}
	if !same {
		*known = make(map[string]T, len(items))
		for i, item := range items {
			(*known)[item.GetId()] = values[i]
		}
	}
	return values
}

// streamed gets in pieces a list that was too large for one reply. If the
// runtime cannot stream, it returns tooLarge.
func streamed[Request, Reply, Item any](
	ctx context.Context, tooLarge error,
	open func(context.Context, *Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error),
	itemsOf func(*Reply) []Item,
) ([]Item, error) {
	var items []Item
	stream, err := open(ctx, new(Request))
	for err == nil {
		var reply *Reply
		reply, err = stream.Recv()
		items = append(items, itemsOf(reply)...)
	}
	switch {
	case errors.Is(err, io.EOF):
		return items, nil
	case status.Code(err) == codes.Unimplemented:
		return nil, tooLarge
	default:
		return nil, err
	}
}

// call connects if need be, runs do, and explains its failure.
func (c *Client) call(ctx context.Context, do func() error) error {
	if c.conn == nil {
		conn, err := grpc.NewClient("passthrough:///localhost",
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx, c.path) }),
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes), grpc.ForceCodecV2(newSkimmer(c))))
		if err != nil {
			return fmt.Errorf("connecting to %s: %w", c.path, err)
		}
		c.conn, c.runtime = conn, runtimeapi.NewRuntimeServiceClient(conn)
	}
	err := do()
	if err == nil {
		return nil
	}
	// The next call connects afresh, rather than wait for gRPC's delay before it reconnects.
	c.Close()
	return c.explain(ctx, err)
}

func (c *Client) explain(ctx context.Context, err error) error {
	deadline, bounded := ctx.Deadline()
	switch code := status.Code(err); {
	case code == codes.DeadlineExceeded, bounded && !time.Now().Before(deadline):
		return fmt.Errorf("%w: it did not answer in time on %s", ErrHung, c.path)
	case ctx.Err() != nil:
		return ctx.Err()
	case code == codes.Unavailable:
		if err := diagnose(ctx, c.path); err != nil {
			return err
		}
		return fmt.Errorf("%w: %s takes connections but serves no CRI call", ErrDown, c.path)
	case code == codes.ResourceExhausted:
		return fmt.Errorf("the reply from %s is too large (the limit is %d MiB, as for the kubelet): remove exited containers and sandboxes",
			c.path, maxReplyBytes>>20)
	case code == codes.Unimplemented:
		return fmt.Errorf("%s does not serve CRI v1: the runtime is too old, or its CRI plugin is disabled, as in Docker's containerd", c.path)
	default:
		return fmt.Errorf("the runtime at %s answered %s: %.200s", c.path, code, status.Convert(err).Message())
	}
}

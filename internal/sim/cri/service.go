package cri

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// streamChunk is how many entries one message of a streamed list holds.
const streamChunk = 16

// service is the read side of the CRI. It applies no filters.
type service struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	*Runtime
}

func (service) Version(context.Context, *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	return &runtimeapi.VersionResponse{RuntimeName: "simulated", RuntimeVersion: "v1.0.0", RuntimeApiVersion: "v1"}, nil
}

func (s service) snapshot() ([]*runtimeapi.Container, []*runtimeapi.PodSandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.containers), slices.Clone(s.sandboxes)
}

func (s service) ListContainers(context.Context, *runtimeapi.ListContainersRequest) (*runtimeapi.ListContainersResponse, error) {
	containers, _ := s.snapshot()
	return &runtimeapi.ListContainersResponse{Containers: containers}, nil
}

func (s service) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	_, sandboxes := s.snapshot()
	return &runtimeapi.ListPodSandboxResponse{Items: sandboxes}, nil
}

func (s service) StreamContainers(_ *runtimeapi.StreamContainersRequest, stream grpc.ServerStreamingServer[runtimeapi.StreamContainersResponse]) error {
	containers, _ := s.snapshot()
	return inChunks(s.Streams, containers, func(chunk []*runtimeapi.Container) error {
		return stream.Send(&runtimeapi.StreamContainersResponse{Containers: chunk})
	})
}

func (s service) StreamPodSandboxes(_ *runtimeapi.StreamPodSandboxesRequest, stream grpc.ServerStreamingServer[runtimeapi.StreamPodSandboxesResponse]) error {
	_, sandboxes := s.snapshot()
	return inChunks(s.Streams, sandboxes, func(chunk []*runtimeapi.PodSandbox) error {
		return stream.Send(&runtimeapi.StreamPodSandboxesResponse{PodSandboxes: chunk})
	})
}

func inChunks[T any](enabled bool, items []T, send func([]T) error) error {
	if !enabled {
		return status.Error(codes.Unimplemented, "this runtime does not stream lists")
	}
	for chunk := range slices.Chunk(items, streamChunk) {
		if err := send(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (s service) ContainerStatus(_ context.Context, request *runtimeapi.ContainerStatusRequest) (*runtimeapi.ContainerStatusResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.containers {
		if c.Id != request.GetContainerId() {
			continue
		}
		reply := &runtimeapi.ContainerStatus{
			Id: c.Id, Metadata: c.Metadata, State: c.State, CreatedAt: c.CreatedAt,
			Image: &runtimeapi.ImageSpec{Image: s.images[c.Id]}, ImageRef: c.ImageRef,
			Labels: c.Labels, Annotations: c.Annotations,
		}
		if c.State == runtimeapi.ContainerState_CONTAINER_EXITED {
			reply.ExitCode = 137
		}
		return &runtimeapi.ContainerStatusResponse{Status: reply}, nil
	}
	return nil, status.Error(codes.NotFound, "no such container")
}

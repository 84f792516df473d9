package cri

import (
	"slices"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/rollcall/rollcall/internal/codec/protofield"
)

// Field numbers of the CRI's messages.
const (
	fieldItems          = 1 // of both list replies
	fieldID             = 1
	fieldSandboxState   = 3
	fieldContainerState = 6
)

// skimmer is a gRPC codec that decodes only the ID and state of a list's
// entries that the client already knows. Nothing else about an entry ever
// changes, and its labels and annotations are nearly all of the cost: with the
// stock codec, an agent on a node of 250 pods takes three times the processor time.
type skimmer struct {
	encoding.CodecV2
	client *Client
	buffer []byte
}

func newSkimmer(c *Client) *skimmer {
	return &skimmer{CodecV2: encoding.GetCodecV2(grpcproto.Name), client: c}
}

func (s *skimmer) Unmarshal(data mem.BufferSlice, message any) (err error) {
	switch reply := message.(type) {
	case *runtimeapi.ListContainersResponse:
		reply.Containers, err = skim(s.join(data), s.client.knownContainers, fieldContainerState, bareContainer)
	case *runtimeapi.ListPodSandboxResponse:
		reply.Items, err = skim(s.join(data), s.client.knownSandboxes, fieldSandboxState, bareSandbox)
	default:
		err = s.CodecV2.Unmarshal(data, message)
	}
	return err
}

func bareContainer(id string, state int32) *runtimeapi.Container {
	return &runtimeapi.Container{Id: id, State: runtimeapi.ContainerState(state)}
}

func bareSandbox(id string, state int32) *runtimeapi.PodSandbox {
	return &runtimeapi.PodSandbox{Id: id, State: runtimeapi.PodSandboxState(state)}
}

// join returns a message's bytes, which are valid until the next call.
func (s *skimmer) join(data mem.BufferSlice) []byte {
	s.buffer = slices.Grow(s.buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(s.buffer)
	return s.buffer
}

// skim returns a list's entries: only the ID and state of those that are known,
// and the others whole.
func skim[Entry proto.Message, Known any](
	reply []byte, known map[string]Known, stateField protowire.Number, bare func(id string, state int32) Entry,
) ([]Entry, error) {
	var entries []Entry
	err := protofield.Each(reply, func(number protowire.Number, _ uint64, encoded []byte) error {
		if number != fieldItems || encoded == nil {
			return nil
		}
		var id []byte
		var state uint64
		err := protofield.Each(encoded, func(number protowire.Number, varint uint64, bytes []byte) error {
			switch {
			case number == fieldID && bytes != nil:
				id = bytes
			case number == stateField && bytes == nil:
				state = varint
			}
			return nil
		})
		entry := bare(string(id), int32(state))
		entries = append(entries, entry)
		if _, ok := known[string(id)]; ok || err != nil {
			return err
		}
		return proto.Unmarshal(encoded, entry)
	})
	return entries, err
}

package beacon

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// All that travels is a frame: a byte for its kind, two for its length, and a
// payload. It is not HTTP, so that a peer can fill one packet exactly, and so
// that no reply to a stranger is longer than what the stranger sent.
const (
	// frameEcho is answered by one of the same length, which begins with the node's name.
	frameEcho = 'E'
	// frameOpen holds a nonce, and is answered by another. They begin a [session].
	frameOpen = 'O'
	// framePlan and frameReport hold a signature and JSON.
	framePlan   = 'P'
	frameReport = 'R'
	// frameDenied is empty, and answers a plan whose signature is wrong.
	frameDenied = 'D'

	headerBytes = 3
	nonceBytes  = 16
	// maxPayload is more than a jumbo packet, or than the longest plan or report.
	maxPayload = 16 << 10
)

var errProtocol = errors.New("not the beacons' protocol")

func writeFrame(w io.Writer, kind byte, payload []byte) error {
	if len(payload) > maxPayload {
		return fmt.Errorf("the message has %d bytes; the limit is %d KiB", len(payload), maxPayload>>10)
	}
	header := binary.BigEndian.AppendUint16([]byte{kind}, uint16(len(payload)))
	_, err := w.Write(append(header, payload...))
	return err
}

// readFrame reads a frame, which must be of one of the given kinds.
func readFrame(r io.Reader, kinds ...byte) (kind byte, payload []byte, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	kind, length := header[0], binary.BigEndian.Uint16(header[1:])
	if !slices.Contains(kinds, kind) || length > maxPayload {
		return 0, nil, errProtocol
	}
	payload = make([]byte, length)
	_, err = io.ReadFull(r, payload)
	return kind, payload, err
}

// A session is one end of a connection between the worker and a beacon.
//
// The token never travels, since a beacon's address may have passed to any other
// pod. It signs each message, together with both ends' nonces and the message's
// place in the session, so that none can be forged or played again.
type session struct {
	net.Conn

	token    string
	nonces   []byte
	messages uint64
}

// sign returns the signature of the session's next message.
func (s *session) sign(body []byte) []byte {
	s.messages++
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write(s.nonces)
	mac.Write(binary.BigEndian.AppendUint64(nil, s.messages))
	mac.Write(body)
	return mac.Sum(nil)
}

func (s *session) send(kind byte, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return writeFrame(s, kind, append(s.sign(body), body...))
}

func (s *session) receive(kind byte, message any) error {
	_, payload, err := readFrame(s, kind, frameDenied)
	if err != nil {
		return err
	}
	if len(payload) < sha256.Size {
		return beacons.ErrToken
	}
	signature, body := payload[:sha256.Size], payload[sha256.Size:]
	if !hmac.Equal(signature, s.sign(body)) {
		return beacons.ErrToken
	}
	return json.Unmarshal(body, message)
}

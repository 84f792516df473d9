package files

import (
	"bufio"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
)

// atFlowYAML reports whether what opens like JSON is in YAML's flow style. That is
// so if it soon turns out not to be JSON, and the file is YAML or the library reads it.
func (s *scanner) atFlowYAML() bool {
	if s.isJSON && !s.isYAML {
		return false
	}
	decoder := &s.json.decoder
	decoder.Reset(io.LimitReader(&peeker{in: s.in, step: bufferBytes}, bufferBytes), asEncodingJSON...)
	if err := decoder.SkipValue(); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
		return false
	}
	if s.isYAML {
		return true
	}
	s.in = bufio.NewReaderSize(s.in, MaxObjectBytes)
	// The library fails at a bad character in all that it is given, even one after the
	// document. Byte by byte it is given no more than it needs, however the input arrives.
	err := yaml.NewDecoder(&peeker{in: s.in, step: 1}).Decode(new(yaml.Node))
	s.isJSON = err != nil // so that a file with much damage is not parsed over and over
	return err == nil
}

// peeker reads what fits into a buffer without taking it. It waits for no more
// than one byte at a time, since a live pipe may send nothing for hours.
type peeker struct {
	in     *bufio.Reader
	offset int
	// step is the most that one read returns.
	step int
}

func (p *peeker) Read(into []byte) (int, error) {
	if _, err := p.in.Peek(p.offset + 1); err != nil {
		return 0, io.EOF // the scanner meets any other error when it gets there
	}
	buffered, _ := p.in.Peek(min(p.in.Buffered(), p.offset+p.step))
	n := copy(into, buffered[p.offset:])
	p.offset += n
	return n, nil
}

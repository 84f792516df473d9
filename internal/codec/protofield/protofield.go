// Package protofield picks a few fields out of a large protobuf message, without
// decoding or copying the others.
package protofield

import "google.golang.org/protobuf/encoding/protowire"

// Each visits a message's fields that hold a varint or bytes.
func Each(message []byte, visit func(number protowire.Number, varint uint64, bytes []byte) error) error {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		_, _, tagLength := protowire.ConsumeTag(message)
		var err error
		switch value := message[tagLength:length]; wireType {
		case protowire.VarintType:
			varint, _ := protowire.ConsumeVarint(value)
			err = visit(number, varint, nil)
		case protowire.BytesType:
			bytes, _ := protowire.ConsumeBytes(value)
			err = visit(number, 0, bytes)
		}
		if err != nil {
			return err
		}
		message = message[length:]
	}
	return nil
}

// Reader finds fields by number. One that is absent reads as zero, and so may one in
// a malformed message, which Err then reports. The zero value is ready.
type Reader struct{ err error }

// Err returns the first fault that was met.
func (r *Reader) Err() error { return r.err }

// Varint returns a field that holds an integer.
func (r *Reader) Varint(message []byte, field protowire.Number) (value uint64) {
	r.find(message, field, func(varint uint64, _ []byte) { value = varint })
	return value
}

// Bytes returns a field that holds a string or a message, as a part of message.
func (r *Reader) Bytes(message []byte, field protowire.Number) (value []byte) {
	r.find(message, field, func(_ uint64, bytes []byte) { value = bytes })
	return value
}

// Repeated is [Reader.Bytes] for a field that may come several times.
func (r *Reader) Repeated(message []byte, field protowire.Number) (values [][]byte) {
	r.find(message, field, func(_ uint64, bytes []byte) { values = append(values, bytes) })
	return values
}

func (r *Reader) find(message []byte, field protowire.Number, found func(varint uint64, bytes []byte)) {
	err := Each(message, func(number protowire.Number, varint uint64, bytes []byte) error {
		if number == field {
			found(varint, bytes)
		}
		return nil
	})
	if r.err == nil {
		r.err = err
	}
}

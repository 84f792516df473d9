// Package protofield picks a few fields out of a large protobuf message, without
// decoding or copying the others.
package protofield

import "google.golang.org/protobuf/encoding/protowire"

// Each visits a message's fields that hold a varint or bytes.
func Each(message []byte, visit func(number protowire.Number, varint uint64, bytes []byte) error) error {
	for len(message) > 0 {
		number, wireType, length := protowire.ConsumeTag(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		message = message[length:]

		var varint uint64
		var bytes []byte
		switch wireType {
		case protowire.VarintType:
			varint, length = protowire.ConsumeVarint(message)
		case protowire.BytesType:
			bytes, length = protowire.ConsumeBytes(message)
		default:
			length = protowire.ConsumeFieldValue(number, wireType, message)
		}
		if length < 0 {
			return protowire.ParseError(length)
		}
		message = message[length:]

		if wireType != protowire.VarintType && wireType != protowire.BytesType {
			continue
		}
		if err := visit(number, varint, bytes); err != nil {
			return err
		}
	}
	return nil
}

// A Field is the last value that a message has under one number, and how many it has.
type Field struct {
	Varint uint64
	Bytes  []byte
	Count  int
}

// Pick returns two fields of a message. One that is absent is zero.
func Pick(message []byte, a, b protowire.Number) (first, second Field, err error) {
	err = Each(message, func(number protowire.Number, varint uint64, bytes []byte) error {
		switch number {
		case a:
			first = Field{varint, bytes, first.Count + 1}
		case b:
			second = Field{varint, bytes, second.Count + 1}
		}
		return nil
	})
	return first, second, err
}

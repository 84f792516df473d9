package workers

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
)

// View is the present state of one cluster: the last record of each object
// that is not deleted. It moves on between calls. [Get] and [List] read it with
// types.
type View interface {
	// Get returns an object's record, or nil.
	Get(kind events.Kind, name string) *events.Record
	// Deleted reports whether an object's last event is a delete, as opposed to
	// there being none. Count on that for ten minutes only: the view then forgets
	// the delete, unless it is a checkspec's, or that of a node whose runtime
	// report remains. Deletes that retire a whole cluster do not count.
	Deleted(kind events.Kind, name string) bool
	// List returns the records of a kind, sorted by name.
	List(kind events.Kind) []*events.Record
	// Kinds returns the kinds that have records, sorted.
	Kinds() []events.Kind
}

// Object is an object of a view, decoded.
type Object[T events.Payload] struct {
	Name   string
	Source string
	// Time is when its last change was observed.
	Time time.Time
	// Value is shared and must not be changed. It is nil if the object is
	// absent or invalid.
	Value *T
	// Err says why the object's last event is invalid. Such an object is
	// unknown, not absent.
	Err error
}

// Exists reports whether the view holds the object, valid or not.
func (o Object[T]) Exists() bool { return o.Value != nil || o.Err != nil }

// Get returns the object of T's kind with this name.
func Get[T events.Payload](view View, name string) Object[T] {
	var zero T
	object := Decode[T](view.Get(zero.EventKind(), name))
	object.Name = name
	return object
}

// List returns the objects of T's kind, invalid ones included, sorted by name.
func List[T events.Payload](view View) []Object[T] {
	var zero T
	records := view.List(zero.EventKind())
	objects := make([]Object[T], len(records))
	for i, record := range records {
		objects[i] = Decode[T](record)
	}
	return objects
}

// Decode returns the object in a record of T's kind. A nil record gives an
// absent object.
func Decode[T events.Payload](record *events.Record) Object[T] {
	if record == nil {
		return Object[T]{}
	}
	event, err := record.Event()
	object := Object[T]{Name: record.Name, Source: event.Source, Time: record.Time(), Err: err}
	switch data := any(event.Data).(type) {
	case nil:
	case *T:
		object.Value = data
	case *events.Opaque:
		object.Value, object.Err = decodeOpaque[T](data)
	default:
		object.Err = fmt.Errorf("a %s is not a %T", record.Kind, *new(T))
	}
	return object
}

func decodeOpaque[T events.Payload](data *events.Opaque) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(data.JSON, value); err != nil {
		return nil, err
	}
	if v, ok := any(value).(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return nil, err
		}
	}
	return value, nil
}

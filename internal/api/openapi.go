package api

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/report"
)

type object = map[string]any

// listOf stands for a [report.Listing] of items like this one. Nil means any.
type listOf struct{ item report.Item }

// document returns the OpenAPI document. Its schemas are read off the types
// that the endpoints encode, so it cannot fall behind them.
func document(endpoints []endpoint) object {
	schemas, paths := schemas{}, object{}
	for _, e := range endpoints {
		route := strings.ReplaceAll(e.pattern, "...", "")
		media := object{"application/json": object{"schema": schemas.ofReply(e.reply)}}
		if e.follow != nil {
			media = object{"text/event-stream": object{"schema": object{"type": "string"}, "x-data-schema": schemas.ofReply(e.reply)}}
		}
		paths[prefix+route] = object{"get": object{
			"summary":    e.summary,
			"parameters": parameters(route, e.params),
			"responses": object{
				"200":     object{"description": "Success.", "content": media},
				"default": object{"description": "A mistake in the request, or the stream is out of reach.", "content": object{"application/json": object{"schema": schemas.ofReply(Problem{})}}},
			},
		}}
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "rollcall", "version": "v1", "description": "A read-only view of the fleet. Ignore fields that you do not know."},
		"paths":    paths,
		"security": []object{{}, {"bearer": []string{}}, {"basic": []string{}}},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}, "basic": object{"type": "http", "scheme": "basic"}},
		},
	}
}

func parameters(route string, params []param) []object {
	all := []object{}
	for segment := range strings.SplitSeq(route, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			all = append(all, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	for _, p := range params {
		schema := object{"type": cmp.Or(p.typ, "string")}
		if p.values != nil {
			schema["enum"] = p.values
		}
		if p.repeats {
			schema = object{"type": "array", "items": schema}
		}
		all = append(all, object{"name": p.name, "in": "query", "description": p.description, "schema": schema})
	}
	return all
}

// Schema returns the JSON Schema of a value's type, as the OpenAPI document
// would give it, along with the components that it refers to.
func Schema(value any) map[string]any {
	components := schemas{}
	schema := components.of(reflect.TypeOf(value))
	schema["components"] = object{"schemas": components}
	return schema
}

// schemas holds the schema of each struct type, by package and name.
type schemas map[string]object

func (s schemas) ofReply(reply any) object {
	list, ok := reply.(listOf)
	if !ok {
		return s.of(reflect.TypeOf(reply))
	}
	schema := s.ofStruct(reflect.TypeFor[report.Listing]())
	if list.item != nil {
		schema["properties"].(object)["items"] = object{"type": "array", "items": s.of(reflect.TypeOf(list.item))}
	}
	return schema
}

// of returns the schema of what encoding/json makes of a type.
func (s schemas) of(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[report.Item]():
		return s.of(reflect.TypeFor[report.Meta]())
	case t.Kind() == reflect.Pointer:
		return object{"anyOf": []object{s.of(t.Elem()), {"type": "null"}}}
	case t.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		return object{}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	}
	switch t.Kind() {
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	case reflect.Slice:
		return object{"type": []string{"array", "null"}, "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": s.of(t.Elem())}
	case reflect.Struct:
		name := path.Base(t.PkgPath()) + "." + t.Name()
		if _, known := s[name]; !known {
			s[name] = nil // in case it holds itself
			s[name] = s.ofStruct(t)
		}
		return object{"$ref": "#/components/schemas/" + name}
	default:
		return object{"type": "integer"}
	}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties, required := object{}, []string{}
	fields := jsonFields(t)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		properties[name] = s.of(fields[name].Type)
		if !strings.Contains(fields[name].Tag.Get("json"), ",omit") {
			required = append(required, name)
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}

// jsonFields returns a struct's fields by their JSON names. As in encoding/json,
// the less deeply embedded of two wins.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for level := []reflect.Type{t}; len(level) > 0; {
		var next []reflect.Type
		for _, t := range level {
			for field := range t.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				_, hidden := fields[cmp.Or(name, field.Name)]
				switch {
				case field.Anonymous && name == "" && field.Type.Kind() == reflect.Struct:
					next = append(next, field.Type)
				case field.IsExported() && name != "-" && !hidden:
					fields[cmp.Or(name, field.Name)] = field
				}
			}
		}
		level = next
	}
	return fields
}

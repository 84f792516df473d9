package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/api"
	"github.com/rollcall/rollcall/internal/api/schema"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/cli"
	"github.com/rollcall/rollcall/internal/pool/control"
)

// product is what the pages and the surface are both made from.
type product struct {
	// commands begin with the root.
	commands []*cobra.Command
	settings []settingGroup
	kinds    []kind
	// outputs are the JSON fields that each command prints.
	outputs map[string][]field
	// control are the fields of a request to an owner, and of its reply.
	control []field
	api     openAPI
	source  source
	metrics []metric
}

type settingGroup struct {
	title string
	flags []*pflag.Flag
}

type kind struct {
	name        events.Kind
	description string
	// fields are those of the data, and envelope those around it.
	fields, envelope []field
}

// openAPI is as much of the API's own description as the surface needs.
type openAPI struct {
	Components components
	Paths      map[string]map[string]struct {
		Parameters []struct{ Name, In string }
		Responses  map[string]struct {
			Content map[string]struct {
				Schema *schema.Schema
				// Data describes each server-sent event.
				Data *schema.Schema `json:"x-data-schema"`
			}
		}
	}
}

func gather(root string) (*product, error) {
	p := &product{commands: cli.Commands(), settings: settings(), outputs: map[string][]field{}}
	for _, output := range cli.Outputs() {
		p.outputs[output.Command] = append(p.outputs[output.Command], fieldsOf(output.Value, output.Path)...)
	}
	p.control = append(fieldsOf(control.Request{}, "request"), fieldsOf(control.Reply{}, "reply")...)

	var err error
	if p.kinds, err = readKinds(root); err != nil {
		return nil, err
	}
	if p.api, err = askAPI(); err != nil {
		return nil, err
	}
	if p.source, err = readSource(root); err != nil {
		return nil, err
	}
	p.metrics, err = p.source.metrics()
	return p, err
}

func settings() []settingGroup {
	var groups []settingGroup
	for _, topic := range config.New().Topics() {
		groups = append(groups, settingGroup{topic.Title, listFlags(topic.Flags)})
	}
	return groups
}

func listFlags(set *pflag.FlagSet) []*pflag.Flag {
	var flags []*pflag.Flag
	set.VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	return flags
}

func readKinds(root string) ([]kind, error) {
	var kinds []kind
	for _, name := range events.Kinds() {
		text, err := os.ReadFile(filepath.Join(root, "schemas", string(name)+".json"))
		if err != nil {
			return nil, err
		}
		var event schema.Schema
		if err := json.Unmarshal(text, &event); err != nil {
			return nil, fmt.Errorf("the schema of kind %s: %w", name, err)
		}
		data := event.Then.Properties["data"]
		kinds = append(kinds, kind{name, data.Description, components{}.fields(data, ""), components{}.fields(&event, "")})
	}
	return kinds, nil
}

func askAPI() (document openAPI, err error) {
	mux, reply := http.NewServeMux(), httptest.NewRecorder()
	api.Register(mux, api.Options{})
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	if reply.Code != http.StatusOK {
		return document, fmt.Errorf("asking for the OpenAPI document: %s", reply.Body)
	}
	err = json.Unmarshal(reply.Body.Bytes(), &document)
	return document, err
}

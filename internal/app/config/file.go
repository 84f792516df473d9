package config

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/events"
)

// clustersKey holds the settings of single clusters. Besides it, destinations and
// routes, every key of the file is the name of a flag.
const clustersKey = "clusters"

// NestedKeys returns the keys of the file that are no flag's name, as in routes[].match.
func NestedKeys() []string {
	keys := []string{clustersKey, destinationsKey, routesKey}
	for parent, fields := range map[string]map[string]field{
		destinationsKey + ".*": destinationFields(&Destination{}),
		routesKey + "[]":       routeFields(&Route{}, nil, nil),
		"maintenance-window[]": windowFields(&events.RecurringWindow{}, nil),
	} {
		for key := range fields {
			keys = append(keys, parent+"."+key)
		}
	}
	return keys
}

func (c *Config) loadFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("reading the config file: %w", err)
	}
	defer file.Close()

	decoder := yaml.NewDecoder(file)
	var document yaml.Node
	switch err = decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		err = errors.New("it holds more than one document")
	default:
		err = c.apply(document.Content[0])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Config) apply(root *yaml.Node) error {
	settings, err := pairs(root)
	if err != nil {
		return err
	}
	sections := map[string]*yaml.Node{clustersKey: {}, destinationsKey: {}, routesKey: {}}
	for key, value := range settings {
		if sections[key.Value] != nil {
			sections[key.Value] = value
		} else if err := c.applySetting(key, value, false); err != nil {
			return err
		}
	}
	if err := c.Notify.readRouting(sections[destinationsKey], sections[routesKey]); err != nil {
		return err
	}

	named, err := pairs(sections[clustersKey])
	if err != nil {
		return err
	}
	c.clusters = map[string]*Config{}
	for name, node := range named {
		if c.clusters[name.Value], err = c.derive(node); err != nil {
			return fmt.Errorf("cluster %q: %w", name.Value, err)
		}
	}
	return nil
}

// derive returns c with a cluster's own settings laid over it.
func (c *Config) derive(node *yaml.Node) (*Config, error) {
	own := New()
	own.Settings = c.Settings
	settings, err := pairs(node)
	if err != nil {
		return nil, err
	}
	for key, value := range settings {
		if err := own.applySetting(key, value, true); err != nil {
			return nil, err
		}
	}
	return own, own.validate()
}

func (c *Config) applySetting(key, value *yaml.Node, forCluster bool) error {
	flag := c.all.Lookup(key.Value)
	switch {
	case flag == nil || flag.Name == "config":
		return fmt.Errorf("line %d: unknown setting %q; settings have the names of the flags in rollcall options", key.Line, key.Value)
	case forCluster && !PerCluster(flag):
		return fmt.Errorf("line %d: %s cannot be set for a single cluster", key.Line, key.Value)
	case flag.Changed || isNull(value):
		return nil
	}
	if err := setNode(flag, value); err != nil {
		return fmt.Errorf("line %d: %s: %w", key.Line, key.Value, err)
	}
	return nil
}

// setNode sets a flag from YAML. A flag whose value is a yaml.Unmarshaler may
// take any shape.
func setNode(flag *pflag.Flag, node *yaml.Node) error {
	if custom, ok := flag.Value.(yaml.Unmarshaler); ok {
		return custom.UnmarshalYAML(node)
	}
	if node.Kind == yaml.ScalarNode {
		return set(flag, node.Value)
	}
	list, ok := flag.Value.(pflag.SliceValue)
	if !ok {
		return errors.New("it takes a single value")
	}
	var values []string
	if node.Decode(&values) != nil {
		return errors.New("it takes a list of plain values")
	}
	flag.Changed = true
	return list.Replace(values)
}

func isNull(node *yaml.Node) bool { return node.IsZero() || node.Tag == "!!null" }

// pairs yields the keys and values of a mapping, which may be empty.
func pairs(node *yaml.Node) (iter.Seq2[*yaml.Node, *yaml.Node], error) {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, fmt.Errorf("line %d: expected lines of the form name: value", node.Line)
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if seen[key.Value] {
			return nil, fmt.Errorf("line %d: %q is given twice", key.Line, key.Value)
		}
		seen[key.Value] = true
	}
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i < len(node.Content); i += 2 {
			value := node.Content[i+1]
			if value.Kind == yaml.AliasNode {
				value = value.Alias
			}
			if !yield(node.Content[i], value) {
				return
			}
		}
	}, nil
}

package config

import (
	"cmp"
	"reflect"

	"github.com/spf13/pflag"
)

// Topic is one group of settings, under the title that the help and the manual give it.
type Topic struct {
	Title string
	Flags *pflag.FlagSet
}

// titles head the groups of [Settings] whose names do not say enough.
var titles = map[string]string{
	"Global": "Every command", "Scope": "Which clusters", "Kube": "Kubernetes", "Stream": "The stream", "Serve": "The process",
	"CRI": "The container runtime", "Agent": "The agent", "API": "The API and the page", "Cloud": "Clouds", "Writes": "Outside writes",
	"GCE": "Google Compute Engine", "Checks": "Health checks", "Groups": "Instance groups", "Probe": "Probes",
	"Capability": "Capabilities", "Notify": "Notifications",
	"Beacon": "The beacon", "Beacons": "Network checks", "Windows": "Maintenance windows",
}

// Topics returns all settings, in the order of [Settings].
func (c *Config) Topics() []Topic {
	var topics []Topic
	for field, value := range reflect.ValueOf(&c.Settings).Elem().Fields() {
		group := value.Addr().Interface().(Group)
		topics = append(topics, Topic{Title: cmp.Or(titles[field.Name], field.Name), Flags: c.sets[group]})
	}
	return topics
}

package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Webhook returns a destination that is sent each notice as a structured
// CloudEvent. With a secret, requests are signed as Standard Webhooks are: one
// that begins whsec_ is the key in base64, and any other is the key itself.
func Webhook(url, secret string) (Destination, error) {
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil || len(key) == 0 {
			return Destination{}, errors.New("a signing secret that begins with whsec_ must go on in base64")
		}
	}
	d, err := newDestination("webhook", url)
	d.format = func(n notice, now time.Time) []request {
		r := jsonRequest(cloudEventOf(n))
		r.header.Set("Content-Type", "application/cloudevents+json")
		timestamp := strconv.FormatInt(now.Unix(), 10)
		r.header.Set("Webhook-Id", n.ID)
		r.header.Set("Webhook-Timestamp", timestamp)
		if len(key) > 0 {
			mac := hmac.New(sha256.New, key)
			mac.Write(fmt.Appendf(nil, "%s.%s.%s", n.ID, timestamp, r.body))
			r.header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		}
		return []request{r}
	}
	return d, err
}

// cloudEvent is the stream's envelope with two additions: the transition, and
// data even when the finding has ended.
type cloudEvent struct {
	SpecVersion string      `json:"specversion"`
	ID          string      `json:"id"`
	Source      string      `json:"source"`
	Type        string      `json:"type"`
	Subject     string      `json:"subject"`
	Time        time.Time   `json:"time"`
	Cluster     string      `json:"cluster"`
	Transition  transition  `json:"transition"`
	ContentType string      `json:"datacontenttype"`
	Data        webhookData `json:"data"`
}

// webhookData is the finding, and what else a receiver needs to act on it.
type webhookData struct {
	events.OpenFinding
	Labels        map[string]string `json:"labels,omitempty"`
	Pool          string            `json:"pool,omitempty"`
	Zone          string            `json:"zone,omitempty"`
	Impact        string            `json:"impact,omitempty"`
	FirstStep     string            `json:"firstStep,omitempty"`
	Link          string            `json:"link,omitempty"`
	LastedSeconds *float64          `json:"lastedSeconds,omitempty"`
	Test          bool              `json:"test,omitempty"`
}

func cloudEventOf(n notice) cloudEvent {
	event := events.Event{Ref: n.ref()}
	if !n.isLast() {
		event.Data = n.Finding
	}
	data := webhookData{
		OpenFinding: n.Finding, Labels: n.Labels, Pool: n.Pool, Zone: n.Zone, Impact: n.Impact,
		FirstStep: n.firstStep(), Link: n.link, Test: n.test,
	}
	if n.Transition == resolved {
		data.LastedSeconds = new(n.lasted().Seconds())
	}
	return cloudEvent{
		SpecVersion: "1.0", ID: n.ID, Source: "rollcall", Type: event.Type(), Subject: n.Name, Time: n.Time.UTC(),
		Cluster: n.Cluster, Transition: n.Transition, ContentType: "application/json", Data: data,
	}
}

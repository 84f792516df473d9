package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Slack returns a destination for a Slack incoming webhook.
func Slack(url string) (Destination, error) {
	d, err := newDestination("slack", url)
	d.format = func(n notice, _ time.Time) (request, bool) {
		// People read these, so a finding that is only reworded is not posted again.
		if n.Transition == updated && n.Finding.Severity == n.before.Finding.Severity {
			return request{}, false
		}
		return jsonRequest("application/json", map[string]any{
			"text": slackText(n), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		}), true
	}
	return d, err
}

// slackEscapes keep a name or a message from mentioning anyone or hiding a link.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackText(n notice) string {
	f := n.Finding
	state, detail := string(n.Transition), ""
	switch n.Transition {
	case opened, updated:
		state = string(f.Severity)
		detail = fmt.Sprintf("\n%.2000s\nSince %s.", f.Message, minute(n.since()))
	case silenced:
		detail = "\nUntil " + minute(f.SilencedUntil) + "."
	case merged:
		detail = "\nIt has not recovered, and is now part of " + f.MergedInto + "."
	case resolved:
		detail = fmt.Sprintf("\nIt lasted %s.", max(0, n.Time.Sub(n.since())).Round(time.Second))
	}
	return slackEscapes.Replace(fmt.Sprintf("[%s] %s%s", strings.ToUpper(state), n.summary(), detail))
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// summary says in a line what the finding is about.
func (n notice) summary() string {
	f := n.Finding
	where := "cluster " + n.Cluster
	if n.Cluster == events.Fleet {
		where = "the fleet"
	}
	if f.Name == events.Self || f.Name == "" {
		return f.Reason + " in " + where
	}
	return fmt.Sprintf("%s: %s %s in %s", f.Reason, f.Kind, f.Name, where)
}

func (n notice) since() time.Time {
	if n.Finding.Since.IsZero() {
		return n.Time
	}
	return n.Finding.Since
}

package text_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/text"
)

func TestMoments(t *testing.T) {
	now := time.Date(2026, 3, 1, 14, 0, 0, 0, time.FixedZone("east", 2*3600))
	for input, ago := range map[string]time.Duration{
		"15m": 15 * time.Minute, "15m ago": 15 * time.Minute, "1d2h": 26 * time.Hour, "0s": 0,
		"13:30": 30 * time.Minute, "15:00": 23 * time.Hour, "2026-03-01 13:00": time.Hour, "2026-03-01T11:00:00Z": time.Hour,
	} {
		if got, err := text.ParseMoment(input, now); err != nil || now.Sub(got) != ago {
			t.Errorf("%q is %v ago (%v), want %v", input, now.Sub(got), err, ago)
		}
	}
	for _, input := range []string{"", "15", "d", "1d2", "25:00", "yesterday", "--1h"} {
		if got, err := text.ParseMoment(input, now); err == nil {
			t.Errorf("%q was read as %v", input, got)
		}
	}
}

func FuzzAge(f *testing.F) {
	f.Add("2d3h")
	f.Add("32767d2562047h")
	f.Fuzz(func(t *testing.T, input string) {
		if age, ok := text.ParseAge(input); ok && age < 0 {
			t.Errorf("%q is %v", input, age)
		}
	})
}

func TestAge(t *testing.T) {
	for d, want := range map[time.Duration]string{-time.Minute: "0s", 119 * time.Second: "119s", 190 * time.Second: "3m10s", 50 * time.Hour: "2d2h"} {
		if got := text.Age(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}

// What is no date lies on the side of now that was asked for.
func FuzzMoments(f *testing.F) {
	for _, seed := range []string{"15m ago", "+2d", "13:30", "23:59:59.5", "2026-03-01 13:00"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, input string) {
		dated := strings.Count(input, "-") >= 2
		if past, err := text.ParseMoment(input, now); err == nil && !dated && past.After(now) {
			t.Errorf("looking back, %q is %v", input, past)
		}
		if future, err := text.ParseFuture(input, now); err == nil && !dated && future.Before(now) {
			t.Errorf("looking ahead, %q is %v", input, future)
		}
	})
}

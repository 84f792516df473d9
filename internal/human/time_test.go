package human_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/human"
)

func TestMoments(t *testing.T) {
	now := time.Date(2026, 3, 1, 14, 0, 0, 0, time.FixedZone("east", 2*3600))
	for text, ago := range map[string]time.Duration{
		"15m": 15 * time.Minute, "15m ago": 15 * time.Minute, "1d2h": 26 * time.Hour, "0s": 0,
		"13:30": 30 * time.Minute, "15:00": 23 * time.Hour, "2026-03-01 13:00": time.Hour, "2026-03-01T11:00:00Z": time.Hour,
	} {
		if got, err := human.ParseMoment(text, now); err != nil || now.Sub(got) != ago {
			t.Errorf("%q is %v ago (%v), want %v", text, now.Sub(got), err, ago)
		}
	}
	for _, text := range []string{"", "15", "d", "1d2", "25:00", "yesterday", "--1h"} {
		if got, err := human.ParseMoment(text, now); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzAge(f *testing.F) {
	f.Add("2d3h")
	f.Add("32767d2562047h")
	f.Fuzz(func(t *testing.T, text string) {
		if age, ok := human.ParseAge(text); ok && age < 0 {
			t.Errorf("%q is %v", text, age)
		}
	})
}

func TestAge(t *testing.T) {
	for d, want := range map[time.Duration]string{-time.Minute: "0s", 119 * time.Second: "119s", 190 * time.Second: "3m10s", 50 * time.Hour: "2d2h"} {
		if got := human.Age(d); got != want {
			t.Errorf("%v is %s, want %s", d, got, want)
		}
	}
}

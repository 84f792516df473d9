package schedule_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/schedule"
)

func window(zone, start string, hours int, days string, weeks ...int) events.RecurringWindow {
	return events.RecurringWindow{TimeZone: zone, Start: start, Seconds: hours * 3600, Days: strings.Fields(days), Weeks: weeks}
}

func parse(t *testing.T, w events.RecurringWindow) schedule.Schedule {
	t.Helper()
	s, err := schedule.Parse(w)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// In 2026, Berlin's clocks change at 01:00 UTC on 29 March and 25 October, and
// New York's at 07:00 UTC on 8 March and 06:00 UTC on 1 November.
func TestNext(t *testing.T) {
	const berlin, newYork, layout = "Europe/Berlin", "America/New_York", "01-02 15:04"
	for name, test := range map[string]struct {
		window events.RecurringWindow
		// These are in UTC.
		now, from, until string
	}{
		"in winter":                {window(berlin, "22:00", 4, "Tue"), "01-05 12:00", "01-06 21:00", "01-07 01:00"},
		"in summer":                {window(berlin, "22:00", 4, "tuesday"), "07-06 12:00", "07-07 20:00", "07-08 00:00"},
		"open past midnight":       {window(berlin, "22:00", 4, "Tue"), "01-07 00:59", "01-06 21:00", "01-07 01:00"},
		"just over":                {window(berlin, "22:00", 4, "Tue"), "01-07 01:00", "01-13 21:00", "01-14 01:00"},
		"the zone's day":           {window("Pacific/Auckland", "01:00", 1, "Mon"), "01-04 00:00", "01-04 12:00", "01-04 13:00"},
		"a week long":              {window("Pacific/Honolulu", "23:00", 168, "Mon"), "01-13 08:59", "01-06 09:00", "01-13 09:00"},
		"second Tuesday":           {window("UTC", "10:00", 1, "Tue", 2), "01-14 00:00", "02-10 10:00", "02-10 11:00"},
		"last Saturday":            {window("UTC", "10:00", 1, "Sat", -1), "02-01 00:00", "02-28 10:00", "02-28 11:00"},
		"fifth Saturday":           {window("UTC", "10:00", 1, "Sat", 5), "02-01 00:00", "05-30 10:00", "05-30 11:00"},
		"a skipped start":          {window(berlin, "02:30", 1, "Sun"), "03-28 00:00", "03-29 01:30", "03-29 02:30"},
		"a skipped start, west":    {window(newYork, "02:30", 1, "Sun"), "03-07 00:00", "03-08 07:30", "03-08 08:30"},
		"a repeated start":         {window(berlin, "02:30", 1, "Sun"), "10-24 00:00", "10-25 00:30", "10-25 02:30"},
		"a repeated start, west":   {window(newYork, "01:30", 1, "Sun"), "10-31 00:00", "11-01 05:30", "11-01 07:30"},
		"across the short night":   {window(berlin, "22:00", 6, "Sat"), "03-28 00:00", "03-28 21:00", "03-29 03:00"},
		"across the long night":    {window(berlin, "22:00", 6, "Sat"), "10-24 00:00", "10-24 20:00", "10-25 03:00"},
		"on the day of the change": {window(berlin, "12:00", 1, ""), "03-29 00:00", "03-29 10:00", "03-29 11:00"},
	} {
		now, err := time.Parse("2006-"+layout, "2026-"+test.now)
		if err != nil {
			t.Fatal(err)
		}
		from, until := parse(t, test.window).Next(now)
		if from.Format(layout) != test.from || until.Format(layout) != test.until {
			t.Errorf("%s: from %v until %v, want %s until %s", name, from, until, test.from, test.until)
		}
	}
}

// Santiago changes its clocks at midnight, and Lord Howe by half an hour.
func TestWindowsThatAdjoinLeaveNoGap(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		s := parse(t, window(zone, "00:00", 24, ""))
		for now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() == 2026; {
			from, until := s.Next(now)
			if from.After(now) {
				t.Fatalf("%s: a gap from %v to %v", zone, now, from)
			}
			now = until
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, w := range map[string]events.RecurringWindow{
		`"Tues" is not a day`:  window("UTC", "10:00", 1, "Tues"),
		"no week 6":            window("UTC", "10:00", 1, "", 6),
		`start, "10pm"`:        window("UTC", "10pm", 1, ""),
		"between a second":     window("UTC", "10:00", 0, ""),
		"and 7 days":           window("UTC", "10:00", 169, ""),
		`zone, "Europe/Bonn"`:  window("Europe/Bonn", "10:00", 1, ""),
		`zone, "Local"`:        window("Local", "10:00", 1, ""),
		`zone, "", should be `: window("", "10:00", 1, ""),
	} {
		if _, err := schedule.Parse(w); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

// Whatever is taken has a next occurrence, and that lasts for its whole length.
func FuzzSchedule(f *testing.F) {
	f.Add("Europe/Berlin", "02:30", "Sun", -1, 3600, uint32(1774744200))
	f.Add("Pacific/Apia", "00:00", "friday", 5, 604800, uint32(1325203200))
	f.Fuzz(func(t *testing.T, zone, start, days string, week, seconds int, unix uint32) {
		s, err := schedule.Parse(events.RecurringWindow{TimeZone: zone, Start: start, Days: strings.Fields(days), Weeks: []int{week}, Seconds: seconds})
		if err != nil {
			return
		}
		now := time.Unix(int64(unix), 0)
		from, until := s.Next(now)
		if !until.After(now) || until.Sub(from) < time.Duration(seconds)*time.Second {
			t.Errorf("%s at %v gives %v to %v", s, now, from, until)
		}
	})
}

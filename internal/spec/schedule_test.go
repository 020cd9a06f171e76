package spec_test

import (
	"testing"
	"time"

	"terraform-provider-replication/internal/spec"
)

func TestSpellingsOfASchedule(t *testing.T) {
	spellings(t, spec.ParseSchedule, "1d", []string{"24h", "1D", "@every 24h"}, []string{"5", "100ms", "@every 1x", "often"})
	spellings(t, spec.ParseSchedule, spec.Continuous, []string{" Continuous "}, nil)
	spellings(t, spec.ParseSchedule, "30 2 * * mon", []string{" 30  2 * *\tMON"},
		[]string{"* * * *", "0 0 * * * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC 0 0 * * *", "@triggered", "@reboot"})
	spellings(t, spec.ParseTimeZone, "UTC", []string{"utc", " UTC"}, []string{"Local", "Mars/Olympus", "../etc/passwd", "+02:00"})
}

func TestNextSync(t *testing.T) {
	for _, c := range []struct{ schedule, zone, due, now, want string }{
		{"5m", "UTC", "2027-01-01 10:00", "2027-01-01 10:01", "2027-01-01 10:05"},
		{"5m", "UTC", "2027-01-01 10:00", "2027-01-03 08:07", "2027-01-03 08:10"},
		{"0 9 * * *", "America/New_York", "2027-01-01 14:00", "2027-07-01 00:00", "2027-07-01 13:00"},
		{"0 0 13 * fri", "UTC", "2027-01-01 00:00", "2027-01-09 00:00", "2027-01-13 00:00"},
		{"0 0 29 2 *", "UTC", "2024-02-29 00:00", "2024-02-29 00:00", "2028-02-29 00:00"},
		// 02:30 does not exist in Berlin on this day, and comes twice on the next line's.
		{"30 2 * * *", "Europe/Berlin", "2027-03-27 01:30", "2027-03-27 01:30", "2027-03-28 01:30"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31 00:30", "2027-10-31 00:30", "2027-10-31 01:30"},
	} {
		at := func(text string) time.Time {
			parsed, _ := time.Parse("2006-01-02 15:04", text)
			return parsed
		}
		if got := (spec.Policy{Schedule: spec.Schedule(c.schedule), TimeZone: c.zone}).NextSync(at(c.due), at(c.now)); !got.Equal(at(c.want)) {
			t.Errorf("%+v gives %s", c, got.UTC())
		}
	}
}

func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{"5m", "@daily", "*/5 1-3 * jan,feb ?", "manual"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		schedule, err := spec.ParseSchedule(text)
		if err != nil || schedule == spec.Manual || schedule == spec.Continuous {
			return
		}
		now := time.Unix(1.8e9, 0)
		again, err := spec.ParseSchedule(string(schedule))
		if next := (spec.Policy{Schedule: schedule, TimeZone: "UTC"}).NextSync(now, now); err != nil || again != schedule || next == nil || !next.After(now) {
			t.Fatalf("%q is %q, then %q, %v; next at %v", text, schedule, again, err, next)
		}
	})
}

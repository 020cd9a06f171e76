package spec

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a worker's container may have no zone files

	cron "github.com/netresearch/go-cron"
)

// Schedule is when a worker runs a policy: one of the words below, a duration or a cron expression.
type Schedule string

// The words that schedule takes, and its default.
const (
	Manual          Schedule = "manual"
	Continuous      Schedule = "continuous"
	DefaultSchedule Schedule = "5m"
)

// DefaultTimeZone is the zone in which cron is read.
const DefaultTimeZone = "UTC"

// With both a day of the month and a day of the week either will do, as in crontab.
var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).WithMaxSearchYears(9)

// ParseSchedule returns the one spelling of a schedule.
func ParseSchedule(text string) (Schedule, error) {
	clean := strings.ToLower(strings.Join(strings.Fields(text), " "))
	if s := Schedule(clean); s == Manual || s == Continuous {
		return s, nil
	}
	if every, err := ParseDuration(strings.TrimPrefix(clean, "@every ")); err == nil {
		if every < time.Second {
			return "", fmt.Errorf("%q is shorter than a second. Use %q", text, Continuous)
		}
		return Schedule(FormatDuration(every)), nil
	}
	if strings.Contains(clean, "tz=") {
		return "", fmt.Errorf("%q names a time zone. Put that in time_zone", text)
	}
	parsed, err := cronParser.Parse(clean)
	if _, isCron := parsed.(*cron.SpecSchedule); err == nil && (!isCron || parsed.Next(time.Unix(0, 0)).IsZero()) {
		err = errors.New("that time never comes")
	}
	if err != nil {
		return "", fmt.Errorf(`%q is not a schedule (as cron: %w). Use a duration like "5m", five cron fields like "30 2 * * *", %q or %q`, text, err, Continuous, Manual)
	}
	return Schedule(clean), nil
}

// IsCron reports whether the schedule is a cron expression.
func (s Schedule) IsCron() bool { return strings.ContainsAny(string(s), " @") }

// ParseTimeZone checks the name of a time zone.
func ParseTimeZone(text string) (string, error) {
	name := strings.TrimSpace(text)
	if strings.EqualFold(name, DefaultTimeZone) {
		return DefaultTimeZone, nil
	}
	// "Local" would differ from worker to worker.
	if _, err := time.LoadLocation(name); err != nil || name == "" || name == "Local" {
		return "", fmt.Errorf(`%q is not a time zone. Use an IANA name with its capitals, like "Europe/Berlin" or "America/New_York"`, text)
	}
	return name, nil
}

// NextSync is when the policy is next due after a run that began at now, or nil if it has no times.
// due is when that run was due: a duration keeps its beat from there, and times that were missed are dropped.
func (p Policy) NextSync(due, now time.Time) *time.Time {
	if every, err := ParseDuration(string(p.Schedule)); err == nil {
		return new(due.Add((now.Sub(due)/every + 1) * every))
	}
	parsed, err := cronParser.Parse(string(p.Schedule))
	zone, zoneErr := time.LoadLocation(p.TimeZone)
	if err != nil || zoneErr != nil {
		return nil
	}
	return new(parsed.Next(now.In(zone)))
}

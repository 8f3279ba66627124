package event

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no time zone database

	"github.com/google/cel-go/cel"
	cron "github.com/netresearch/go-cron"

	"parley.dev/parley/api/v1alpha1"
)

const (
	varScheduledTime = "scheduledTime"
	varScheduledDate = "scheduledDate"

	allHours = 1<<24 - 1
	// searchYears spans the longest wait for a 29 February.
	searchYears = 9
)

var cronNames = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}

// Schedule is a compiled trigger that has a schedule. It is safe for concurrent use.
type Schedule struct {
	times     *cron.SpecSchedule
	prompt    *template
	continues bool
}

// CompileSchedule checks and compiles a spec that has a schedule. Its error names the field.
func CompileSchedule(spec *v1alpha1.AgentTriggerSpec) (*Schedule, error) {
	times, err := parseCron(spec.Schedule.Cron)
	if err != nil {
		return nil, fmt.Errorf("spec.schedule.cron: %w", err)
	}
	zone := spec.Schedule.TimeZone
	if times.Location, err = time.LoadLocation(zone); err != nil || strings.EqualFold(zone, "Local") || zone == "localtime" {
		return nil, fmt.Errorf("spec.schedule.timeZone: %q is not a time zone of the IANA database, such as Europe/Berlin", zone)
	}
	env, err := newEnvironment(cel.Variable(varScheduledTime, cel.TimestampType), cel.Variable(varScheduledDate, cel.StringType))
	if err != nil {
		return nil, err
	}
	prompt, err := compileTemplate(env, spec.Prompt, "")
	if err != nil {
		return nil, err
	}
	return &Schedule{times: times, prompt: prompt, continues: spec.Schedule.Session == v1alpha1.ScheduleSessionContinue}, nil
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	text = strings.TrimSpace(text)
	switch fields, named := len(strings.Fields(text)), strings.HasPrefix(text, "@"); {
	case strings.Contains(text, "TZ="):
		return nil, errors.New("give the time zone in spec.schedule.timeZone, not with TZ=")
	case named && !slices.Contains(cronNames, text):
		return nil, fmt.Errorf("%q is not supported: use five fields, or one of %s", text, strings.Join(cronNames, ", "))
	case !named && fields != 5:
		return nil, fmt.Errorf("%q must have five fields (minute, hour, day of month, month, day of week; no seconds), and has %d", text, fields)
	}
	// Without DowOrDom, the library would want both day fields to match, unlike crontab and CronJob.
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
		cron.DowOrDom | cron.DowStepToSaturday)
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", text, err)
	}
	times, ok := parsed.(*cron.SpecSchedule)
	if !ok || times.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%q never fires, because no date matches it", text)
	}
	return times, nil
}

// Next returns the first time of the schedule that is later than after, in the schedule's zone.
func (s *Schedule) Next(after time.Time) time.Time {
	return s.step(after, s.times.Next)
}

// Latest returns the last time of the schedule that is later than after and no later than now, if there is one.
func (s *Schedule) Latest(after, now time.Time) (time.Time, bool) {
	latest := s.step(now.Truncate(time.Second).Add(time.Second), s.times.Prev)
	if !latest.After(after) {
		return time.Time{}, false
	}
	return latest, true
}

// step passes over the second occurrence of a time that the clock shows twice, which the library returns too.
// A schedule for every hour is an interval, and does not pause.
func (s *Schedule) step(from time.Time, move func(time.Time) time.Time) time.Time {
	at := move(from.In(s.times.Location))
	for s.times.Hour&allHours != allHours && isRepeated(at) {
		at = move(at)
	}
	return at
}

// isRepeated reports whether the clock has shown this time before, and was then set back.
func isRepeated(at time.Time) bool {
	change, _ := at.ZoneBounds()
	if change.IsZero() {
		return false
	}
	_, before := change.Add(-time.Second).Zone()
	_, since := at.Zone()
	return at.Sub(change) < time.Duration(before-since)*time.Second
}

// Work returns the run for one of the schedule's times. For a run by hand, the caller gives the present and replaces the ID.
func (s *Schedule) Work(at time.Time) (Work, error) {
	at = at.Truncate(time.Second).In(s.times.Location)
	ctx, cancel := evaluationContext()
	defer cancel()
	prompt, err := s.prompt.render(ctx, variables{varScheduledTime: at, varScheduledDate: at.Format(time.DateOnly)})
	if err != nil {
		return Work{}, err
	}
	work := Work{ID: "schedule:" + at.UTC().Format(time.RFC3339), Summary: "Scheduled for " + at.Format(time.RFC3339), Prompt: prompt}
	if s.continues {
		work.Subject = "schedule"
	}
	return work, nil
}

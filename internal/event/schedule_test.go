package event

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
)

func scheduleSpec(cron, zone string) *v1alpha1.AgentTriggerSpec {
	return &v1alpha1.AgentTriggerSpec{Prompt: "Audit.", Schedule: &v1alpha1.TriggerSchedule{Cron: cron, TimeZone: zone}}
}

func mustSchedule(t *testing.T, cron, zone string) *Schedule {
	schedule, err := CompileSchedule(scheduleSpec(cron, zone))
	require.NoError(t, err)
	return schedule
}

func instant(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.RFC3339Nano, text)
	require.NoError(t, err)
	return at
}

func TestScheduleGivesItsTimesInOrder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cron, zone string
		times      []string
	}{
		{"30 2 * * *", "Europe/Berlin", []string{"2027-03-27T02:30:00+01:00", "2027-03-28T03:30:00+02:00", "2027-03-29T02:30:00+02:00"}},
		{"30 2 * * *", "Europe/Berlin", []string{"2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"}},
		{"@hourly", "Europe/Berlin", []string{"2027-10-31T02:00:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T03:00:00+01:00"}},
		{"15 2 * * *", "Australia/Lord_Howe", []string{"2027-10-02T02:15:00+10:30", "2027-10-03T02:45:00+11:00"}},
		{"@daily", "America/Sao_Paulo", []string{"2018-11-03T00:00:00-03:00", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"}},
		{"0 0 13 * FRI", "UTC", []string{"2027-01-08T00:00:00Z", "2027-01-13T00:00:00Z", "2027-01-15T00:00:00Z"}},
		{" 0\t0 * * 7\n", "", []string{"2027-01-03T00:00:00Z", "2027-01-10T00:00:00Z"}},
		{"0 0 29 2 *", "UTC", []string{"2096-02-29T00:00:00Z", "2104-02-29T00:00:00Z"}},
		{"0 12 * * *", "America/New_York", []string{"2040-12-30T12:00:00-05:00", "2040-12-31T12:00:00-05:00", "2041-01-01T12:00:00-05:00"}},
	} {
		schedule := mustSchedule(t, c.cron, c.zone)
		for i, want := range c.times[1:] {
			assert.Equal(t, want, schedule.Next(instant(t, c.times[i]).UTC()).Format(time.RFC3339), c.cron)
		}
	}
}

// timesByTheClock finds a schedule's times by reading the clock every five minutes.
func timesByTheClock(from, to time.Time, hours []int, minutes []int) (times []int64) {
	const step = 5 * time.Minute
	reading := func(at time.Time) time.Time {
		_, offset := at.Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	matches := func(clock time.Time) bool {
		return slices.Contains(hours, clock.Hour()) && slices.Contains(minutes, clock.Minute())
	}
	seen := map[time.Time]bool{}
	for at := from.Add(step); at.Before(to); at = at.Add(step) {
		clock, expected := reading(at), reading(at.Add(-step)).Add(step)
		for skipped := expected; skipped.Before(clock); skipped = skipped.Add(step) {
			if matches(skipped) {
				times = append(times, at.Add(skipped.Sub(expected)).Unix())
				break
			}
		}
		if matches(clock) && (!seen[clock] || len(hours) == 24) {
			times = append(times, at.Unix())
		}
		seen[clock] = true
	}
	slices.Sort(times)
	return slices.Compact(times)
}

func TestScheduleAgreesWithTheClockAcrossItsChanges(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{
		"Australia/Lord_Howe", "America/Sao_Paulo", "Europe/Berlin", "America/New_York", "Pacific/Chatham", "Antarctica/Troll",
		"America/Havana", "Africa/Casablanca", "Europe/Dublin", "America/Santiago",
	} {
		location, err := time.LoadLocation(zone)
		require.NoError(t, err)
		for range 60 {
			_, change := time.Date(2010+random.IntN(8), time.Month(1+random.IntN(12)), 1, 12, 0, 0, 0, location).ZoneBounds()
			first, second := (change.Hour()+21+random.IntN(5))%24, random.IntN(24)
			hours, hourField := []int{first, second}, fmt.Sprintf("%d,%d", first, second)
			if random.IntN(4) == 0 {
				hours, hourField = random.Perm(24), "*"
			}
			minutes := []int{15 * random.IntN(4), 5 * random.IntN(12)}
			cron := fmt.Sprintf("%d,%d %s * * *", minutes[0], minutes[1], hourField)
			schedule, from, to := mustSchedule(t, cron, zone), change.Add(-30*time.Hour), change.Add(30*time.Hour)
			want := timesByTheClock(from, to, hours, minutes)
			for i, at := range want[:len(want)-1] {
				// Neither answer may depend on where between two times the question is asked.
				for _, now := range []time.Time{time.Unix(at, 0), time.Unix(at+random.Int64N(want[i+1]-at), 1), time.Unix(want[i+1], -1)} {
					latest, _ := schedule.Latest(from, now)
					got := []int64{latest.Unix(), schedule.Next(now).Unix()}
					require.Equal(t, want[i:i+2], got, "%q in %s at %s", cron, zone, now.In(location))
				}
			}
		}
	}
}

func TestOnlyTheLatestMissedTimeIsReturned(t *testing.T) {
	t.Parallel()
	schedule, now := mustSchedule(t, "* * * * *", "Europe/Berlin"), instant(t, "2027-05-01T10:20:30Z")
	latest, ok := schedule.Latest(time.Time{}, now)
	assert.True(t, ok)
	assert.Equal(t, "2027-05-01T12:20:00+02:00", latest.Format(time.RFC3339))
	_, ok = schedule.Latest(latest, now)
	assert.False(t, ok)
}

func TestBadSchedulesAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for cron, want := range map[string]string{
		"TZ=UTC 0 3 * * *": "timeZone", "CRON_TZ=UTC 0 3 * * *": "timeZone", "0 0 3 * * *": "no seconds", " ": "five fields",
		"@every 1h": "not supported", "@reboot": "not supported", "0 0 30 2 *": "never fires", "0 0 31 4,6 *": "never fires",
		"0 24 * * *": "24", "*/90 * * * *": "90", "*/0 * * * *": "step", ", * * * *": `", * * * *"`,
	} {
		_, err := CompileSchedule(scheduleSpec(cron, "UTC"))
		require.ErrorContains(t, err, "spec.schedule.cron: ", cron)
		assert.ErrorContains(t, err, want)
	}
	for _, zone := range []string{"Local", "Berlin", "+02:00", "../UTC"} {
		_, err := CompileSchedule(scheduleSpec("@daily", zone))
		assert.ErrorContains(t, err, "spec.schedule.timeZone: ")
	}
}

func TestScheduledWorkHasItsTimeInTheZone(t *testing.T) {
	t.Parallel()
	spec := scheduleSpec("@daily", "Asia/Tokyo")
	spec.Prompt, spec.Schedule.Session = "{{ scheduledDate }}, {{ scheduledTime }}, {{ scheduledTime - duration('24h') }}", "Continue"
	schedule, err := CompileSchedule(spec)
	require.NoError(t, err)
	work, err := schedule.Work(instant(t, "2027-01-01T15:00:00Z"))
	require.NoError(t, err)
	assert.Equal(t, Work{
		ID: "schedule:2027-01-01T15:00:00Z", Subject: "schedule", Summary: "Scheduled for 2027-01-02T00:00:00+09:00",
		Prompt: "2027-01-02, 2027-01-02T00:00:00+09:00, 2027-01-01T00:00:00+09:00",
	}, work)
}

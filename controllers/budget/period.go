package budget

import (
	"errors"
	"time"

	"parley.dev/parley/api/v1alpha1"
)

// period is the time from one reset up to the next. Both are in the budget's time zone.
type period struct{ start, end time.Time }

func periodAt(spec *v1alpha1.AgentBudgetSpec, now time.Time) (period, error) {
	if spec.TimeZone == "Local" {
		return period{}, errors.New("the manager's own time zone is not a name of the database")
	}
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil {
		return period{}, err
	}
	now = now.In(zone)
	year, month, day := now.Date()
	switch spec.Period {
	case v1alpha1.PeriodDay:
		return period{startOfDay(year, month, day, zone), startOfDay(year, month, day+1, zone)}, nil
	case v1alpha1.PeriodWeek:
		monday := day - (int(now.Weekday())+6)%7
		return period{startOfDay(year, month, monday, zone), startOfDay(year, month, monday+7, zone)}, nil
	default:
		return period{startOfDay(year, month, 1, zone), startOfDay(year, month+1, 1, zone)}, nil
	}
}

// startOfDay is midnight, or the moment at which the clocks skip it.
func startOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}

package triggers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/triggers/plan"
)

// Report keeps one comment for the run, whose name is its key.
func (f *forges) Report(ctx context.Context, trigger *plan.Trigger, report Report) error {
	text := commentFor(report)
	if text == "" {
		return nil
	}
	compiled, err := f.compiled.get(trigger)
	if err != nil {
		return err
	}
	if !compiled.IsOwn(report.Work) {
		return errors.New("the run is for another repository than spec.forge.url now names")
	}
	repository, err := f.connections.get(ctx, trigger)
	if err != nil {
		return err
	}
	_, err = repository.PutComment(ctx, report.Work.Thread.Number, report.Run.Name, text)
	return err
}

// commentFor returns "" for a run that gets no comment. The repository may be public, so the text has nothing of the
// run's reason or message, which can name providers, URLs and budgets.
func commentFor(report Report) string {
	status := report.Run.Status
	switch {
	case report.Work.Prompt == "" || (status.Phase == v1alpha1.RunSkipped && status.SessionUID == ""):
		return ""
	case !status.Phase.Finished():
		return "Working on it. This comment will have the answer."
	case status.Phase == v1alpha1.RunSucceeded:
		return cmp.Or(strings.TrimSpace(report.Answer), "Done, with no answer to show.")
	}
	return fmt.Sprintf("This was not finished. Whoever runs Parley can find the cause in the run `%s`.", report.Run.Name)
}

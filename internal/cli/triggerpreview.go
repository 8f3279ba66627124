package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/event"
)

// preview is what a dry run prints with -o. It has either work or skipped.
type preview struct {
	Trigger string      `json:"trigger"`
	Agent   string      `json:"agent"`
	Work    *event.Work `json:"work,omitempty"`
	Skipped *skipped    `json:"skipped,omitempty"`
}

type skipped struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// previewTrigger evaluates an event as the trigger program would, with the same code.
func (a *app) previewTrigger(ctx context.Context, c *client.Client, name string, headers []string, payload []byte) error {
	header := http.Header{}
	for _, line := range headers {
		key, value, found := strings.Cut(line, ":")
		if !found {
			return usagef("--header takes 'Name: value', and got %q", line)
		}
		header.Add(strings.TrimSpace(key), strings.TrimSpace(value))
	}
	trigger, err := c.Trigger(ctx, name)
	if err != nil {
		return err
	}
	result := preview{Trigger: name, Agent: trigger.Spec.Session.AgentRef.Name}
	work, err := a.evaluate(&trigger.Spec, header, payload)
	if skip, ok := errors.AsType[*event.SkipError](err); ok {
		result.Skipped = &skipped{skip.Reason, skip.Message}
		if err = fmt.Errorf("the event would be %w (%s): %s", errSkipped, skip.Reason, skip.Message); a.output != "" {
			err = errors.Join(err, printValue(a, result))
		}
	}
	if err != nil {
		return err
	}
	if trigger.Spec.Suspend {
		a.note("Trigger %s is suspended, so it starts no run.", name)
	}
	result.Work = &work
	if a.output != "" {
		return printValue(a, result)
	}
	_, err = fmt.Fprint(a.out, result.text())
	return err
}

func (a *app) evaluate(spec *v1alpha1.AgentTriggerSpec, header http.Header, payload []byte) (event.Work, error) {
	switch {
	case spec.Schedule != nil && (payload != nil || len(header) > 0):
		return event.Work{}, usagef("a trigger with a schedule takes neither --payload nor --header")
	case spec.Schedule != nil:
		schedule, err := event.CompileSchedule(spec)
		if err != nil {
			return event.Work{}, err
		}
		return schedule.Work(schedule.Next(time.Now()))
	case payload == nil:
		return event.Work{}, usagef("a dry run of this trigger needs an event: give its body with --payload")
	case spec.Webhook != nil:
		hook, err := event.CompileWebhook(spec)
		if err != nil {
			return event.Work{}, err
		}
		return hook.Work(header, payload)
	}
	forge, err := event.CompileForge(spec)
	if err != nil {
		return event.Work{}, err
	}
	work, assumed, err := forge.Preview(payload)
	if len(assumed) > 0 {
		a.note("A dry run does not ask the forge. It assumes that %s.", safe.Line(strings.Join(assumed, "; that ")))
	}
	if errors.Is(err, event.ErrIgnored) {
		err = &event.SkipError{Reason: "Ignored", Message: err.Error()}
	}
	return work, err
}

func (p preview) text() string {
	var text strings.Builder
	session := "a new one"
	if p.Work.Subject != "" {
		session = fmt.Sprintf("that of the subject %q", p.Work.Subject)
	}
	if p.Work.ContinueOnly {
		session += ", if it is open"
	}
	if p.Work.Close {
		session += ", which is then closed"
	}
	for _, row := range [][2]string{
		{"Event:", p.Work.Summary}, {"ID:", p.Work.ID}, {"Agent:", p.Agent}, {"Session:", session}, {"Revision:", p.Work.Revision},
	} {
		if row[1] != "" {
			fmt.Fprintf(&text, "%-10s%s\n", row[0], safe.Line(row[1]))
		}
	}
	if p.Work.Prompt != "" {
		fmt.Fprintf(&text, "\n%s\n", safe.Exact(strings.TrimSuffix(p.Work.Prompt, "\n")))
	}
	return text.String()
}

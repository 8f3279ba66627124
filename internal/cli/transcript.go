package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
)

func (a *app) transcript() *cobra.Command {
	cmd := a.printing(&cobra.Command{
		Use:   "transcript SESSION",
		Short: "Print a session's whole conversation",
		Long:  "Print a session's whole conversation, as it was said and not as it was shortened for a model.\nA pipe or a file gets Markdown.",
		Example: `  kubectl parley transcript fix-login > fix-login.md
  kubectl parley transcript fix-login --delegate d-k3v9x2m7q1
  kubectl parley transcript fix-login -o json | jq -r '.messages[].role'`,
		Args: takes(1, 1), ValidArgsFunction: a.completing(sessionNames),
	})
	delegate := cmd.Flags().String("delegate", "", "print the conversation of the child with this id instead")
	completeFlag(cmd, "delegate", a.from(delegateIDs))
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s := c.Session(args[0])
		history := s.History(ctx)
		if cmd.Flags().Changed("delegate") {
			history = s.DelegateHistory(ctx, *delegate)
		}
		if a.output == "" {
			return a.printTranscript(ctx, s, *delegate, history)
		}
		whole := live.Transcript{Messages: []live.Message{}}
		for message, err := range history {
			if err != nil {
				return err
			}
			whole.Messages = append(whole.Messages, *message)
		}
		return printValue(a, whole)
	})
}

// printTranscript prints the messages, with each user's decision and cancel in its place among them.
func (a *app) printTranscript(ctx context.Context, s *client.Session, delegate string, history iter.Seq2[*live.Message, error]) error {
	events, err := interventions(ctx, s, delegate)
	if err != nil {
		return err
	}
	eventsBefore := func(seq int64, style render.Style) (lines []string) {
		for ; len(events) > 0 && events[0].Seq < seq; events = events[1:] {
			lines = append(append(lines, style.Intervention(events[0])...), "")
		}
		return lines
	}
	for message, err := range history {
		if err == nil {
			err = a.printLines(func(style render.Style) []string {
				return slices.Concat(eventsBefore(message.Seq, style), style.Message(message), []string{""})
			})
		}
		if err != nil {
			return err
		}
	}
	return a.printLines(func(style render.Style) []string { return eventsBefore(math.MaxInt64, style) })
}

// interventions returns the decisions and the cancels of a conversation, or of one child's. Only the log has them, so a
// caller who may read just the transcript gets none.
func interventions(ctx context.Context, s *client.Session, delegate string) (events []*live.Event, err error) {
	for event, err := range s.Log(ctx, client.LogOptions{}) {
		if errors.Is(err, client.ErrForbidden) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if cmp.Or(event.Delegate, &live.Delegate{}).ID == delegate && len(render.Style{}.Intervention(event)) > 0 {
			events = append(events, event)
		}
	}
	return events, nil
}

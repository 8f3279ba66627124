// Package view derives what the live API shows from a journal.
package view

import (
	"cmp"
	"encoding/json"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/runner/journal"
)

// Turn returns the whole of a turn, or nil if the journal has none of that name.
func Turn(j *journal.Journal, name string) (*live.Turn, error) {
	turn, err := j.Turn(name)
	if turn == nil || err != nil {
		return nil, err
	}
	result := turnOf(turn)
	accepted, err := acceptanceOf(j, name)
	result.Prompt, result.Attachments = accepted.Prompt, attachmentsOf(accepted.Attachments)
	if err != nil || turn.ChangedSeq == 0 {
		return result, err
	}
	report, _, err := journal.Latest[journal.FilesChanged](j, name, "", turn.ChangedSeq)
	if report != nil {
		result.Files, result.FilesTruncated = report.Files, report.Truncated
	}
	return result, err
}

func turnOf(turn *journal.Turn) *live.Turn {
	result := &live.Turn{
		Name: turn.Name, Phase: turn.Reason.Phase(turn.Started(), turn.Awaiting() != nil, turn.Wait != nil),
		StopReason: string(turn.Reason), Message: turn.Message,
		Warnings: turn.Warnings, Agent: turn.Agent, Provider: turn.Provider, Usage: turn.Usage.Public(),
		StartedAt: turn.StartedAt, FinishedAt: turn.FinishedAt, Joined: turn.Joined, By: turn.By, CancelledBy: turn.CancelledBy,
	}
	if wait := turn.Wait; wait != nil {
		result.Wait = &live.CallerWait{Deadline: wait.Deadline}
		for i := range wait.Calls {
			result.Wait.Calls = append(result.Wait.Calls, callOf(&wait.Calls[i]))
		}
	}
	if turn.Finished() {
		result.Output, result.StructuredOutput = turn.Output, turn.Structured
	}
	return result
}

// acceptanceOf returns a turn's first event, which is empty if it cannot be read.
func acceptanceOf(j *journal.Journal, turn string) (*journal.TurnAccepted, error) {
	var span journal.Span
	j.View(func(state *journal.State) { span, _ = state.SpanOf(turn) })
	accepted, _, err := journal.Latest[journal.TurnAccepted](j, turn, "", span.First)
	return cmp.Or(accepted, &journal.TurnAccepted{}), err
}

func attachmentsOf(attachments []conversation.Attachment) (shown []live.Attachment) {
	for i := range attachments {
		shown = append(shown, attachments[i].Public())
	}
	return shown
}

func callOf(call *conversation.ToolCall) live.ToolCall {
	shown := live.ToolCall{ID: call.ID, Name: call.Name, NativeName: call.Native}
	if input := []byte(call.Arguments); json.Valid(input) && !frame.TooDeep(input) {
		shown.Input = input
	}
	return shown
}

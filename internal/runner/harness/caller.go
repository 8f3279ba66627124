package harness

import (
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
	"parley.dev/parley/internal/structured"
)

// maxListedBytes keeps a list of functions within a warning.
const maxListedBytes = 512

// Caller returns what the turn's caller wants now.
func (t Turn) Caller() (caller journal.Caller) {
	t.Journal.View(func(state *journal.State) { caller = state.Turn(t.Name).Caller })
	return caller
}

// WithCallerTools returns a copy of a kit that also has a caller's tools. Its warnings name those that the gate withholds.
func (t Turn) WithCallerTools(own *toolkit.Kit, caller *journal.Caller) (*toolkit.Kit, error) {
	kit, gate := *own, t.Gate()
	kit.Tools = slices.Clone(own.Tools)
	var withheld []string
	var why string
	for _, function := range caller.Functions {
		// A tool from the workspace is not known yet when the turn is accepted.
		if own.Tools.Chain(function.Name) != nil {
			return nil, conversation.Stop(conversation.Rejected,
				"The caller's function %q has the name of one of the agent's own tools. Rename it.", function.Name)
		}
		kit.Tools = append(kit.Tools, tool.OfCaller(function))
		if verdict := gate.Judge(tool.CallerSubject(function.Name)); verdict.Rule == tool.Denied {
			withheld, why = append(withheld, function.Name), verdict.Why
		}
	}
	if len(withheld) > 0 {
		kit.Warnings = append(slices.Clone(kit.Warnings), fmt.Sprintf(
			"The model is not offered these functions of the caller's: %s. The last is left out because %s.", listed(withheld), why))
	}
	return &kit, nil
}

func listed(names []string) string { return clip.Ellipsis(strings.Join(names, ", "), maxListedBytes) }

// CallerInstructions returns what the caller adds to the model's instructions now, which is mostly nothing.
func (t Turn) CallerInstructions() string {
	var parts []string
	t.Journal.View(func(state *journal.State) {
		turn := state.Turn(t.Name)
		if turn.Caller.NewInstructions {
			parts = append(parts, "The application that sent the request has replaced the system messages that came with it. "+
				"Follow these in their place:\n<system>\n"+turn.Caller.Instructions+"\n</system>")
		}
		if turn.Caller.NewSchema {
			parts = append(parts, "What the request said about the form of your answer no longer holds.")
			if turn.OutputSchema != nil {
				parts = append(parts, structured.Request(turn.OutputSchema))
			}
		}
		if turn.Caller.Required {
			parts = append(parts, mustCall(&turn.Caller))
		}
	})
	return strings.Join(parts, "\n\n")
}

func mustCall(caller *journal.Caller) string {
	var names []string
	for _, function := range caller.Functions {
		names = append(names, function.Name)
	}
	return "Do not answer in text. You must call one of these tools: " + listed(names) + "."
}

// DemandCall is for a model that has answered although its caller requires a call. It asks once more, and then fails the turn.
func (t Turn) DemandCall() error {
	caller := t.Caller()
	if caller.Reminded {
		return conversation.Stop(conversation.OutputInvalid,
			"The caller requires a call to one of its functions, and the model made none, even when it was asked again.")
	}
	return t.Record(&journal.Guidance{Text: mustCall(&caller), Reminder: true})
}

// askCaller hands over a call, and with it the other pending calls that the caller may run now.
func (t Turn) askCaller(turn *journal.Turn, call conversation.ToolCall, ruling Ruling) *journal.CallerAsked {
	asked := &journal.CallerAsked{CallIDs: []string{call.ID}, Deadline: deadline(t.CallerTimeout), Spent: turn.Usage}
	for _, other := range turn.Pending {
		if turn.Caller.OneAtATime || t.Limits().Called(turn.Calls+int64(len(asked.CallIDs))) != nil {
			break
		}
		if other.ID != call.ID && turn.CallerResult(other.ID) == "" && ruling.GoesAlong(other) {
			asked.CallIDs = append(asked.CallIDs, other.ID)
		}
	}
	return asked
}

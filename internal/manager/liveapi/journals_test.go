package liveapi

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/delegation"
	"parley.dev/parley/internal/runner/journal"
)

// author writes a varied journal from a seed.
type author struct {
	*rand.Rand
	t       *testing.T
	journal *journal.Journal
	// large is the size of the occasional long text.
	large            int
	turns, delegates []string
}

func newAuthor(t *testing.T, seed uint64, large int) *author {
	j, err := journal.Open(t.TempDir(), 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return &author{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, journal: j, large: large}
}

func (a *author) text() string {
	text := fmt.Sprintf("<b>&\"é\u2028\n\x01 %d ", a.Int())
	if a.IntN(10) == 0 {
		return text + strings.Repeat("long ", a.IntN(a.large/5))
	}
	return text
}

func (a *author) add(turn, thread string, bodies ...journal.Body) {
	require.NoError(a.t, a.journal.Append(journal.ForThread(turn, thread, bodies...)...))
}

func (a *author) accept(steer bool) string {
	name := fmt.Sprintf("t%d-%d", a.IntN(10), len(a.turns))
	a.turns = append(a.turns, name)
	a.add(name, "", &journal.TurnAccepted{Prompt: a.text(), By: "ada", Steer: steer})
	return name
}

func (a *author) turn() {
	name := a.accept(false)
	a.add(name, "", &journal.TurnStarted{Agent: "coder"})
	ending := []string{name}
	for range a.IntN(6) {
		switch a.IntN(6) {
		case 0:
			ending = append(ending, a.accept(true))
			a.reply(name, "")
			require.NoError(a.t, a.journal.Update(func(s *journal.State) []journal.Event { return s.Steering(s.Turn(name)) }))
		case 1:
			a.add(a.accept(false), "", &journal.TurnFinished{Reason: conversation.Cancelled, By: "bob"})
		case 2:
			a.delegate(name)
		case 3:
			a.add("", "", &journal.CheckedOut{Repository: "example", Commit: "abc"})
			a.add(name, "", &journal.Guidance{Text: a.text()}, &journal.Warning{Message: "careful"})
		default:
			a.useTool(name, "")
		}
	}
	a.reply(name, "")
	for _, name := range ending {
		a.add(name, "", &journal.TurnFinished{Reason: conversation.Done})
	}
}

func (a *author) reply(turn, thread string, calls ...conversation.ToolCall) {
	for range a.IntN(5) {
		a.journal.Stream(turn, thread, &journal.TextDelta{Text: fmt.Sprint(a.Int())})
	}
	a.add(turn, thread, &journal.Replied{Message: conversation.Message{Role: conversation.Assistant, Text: a.text(), Calls: calls}})
}

func (a *author) startTool(turn, thread string) string {
	id := fmt.Sprint("call", a.Int())
	a.reply(turn, thread, conversation.ToolCall{ID: id, Name: "bash", Arguments: "{\n \"command\": \"ls <x>\"}"})
	a.add(turn, thread, &journal.ToolStarted{CallID: id})
	return id
}

func (a *author) useTool(turn, thread string) {
	id := a.startTool(turn, thread)
	a.journal.Stream(turn, thread, &journal.ToolDelta{CallID: id, Text: "out"})
	a.add(turn, thread, &journal.ToolFinished{CallID: id, Output: a.text()})
}

// delegate interleaves a new child with one of an earlier group, and has a third that never starts.
func (a *author) delegate(turn string) {
	id := a.startTool(turn, "")
	subtasks := []delegation.Subtask{
		{ID: fmt.Sprintf("d-%x", a.Uint32()), Label: "idle"}, {ID: fmt.Sprintf("d-%x", a.Uint32()), Label: "new"},
	}
	if len(a.delegates) > 0 {
		subtasks = append(subtasks, delegation.Subtask{ID: a.delegates[1], Label: "old", Resumed: true})
	}
	a.delegates = append(a.delegates, subtasks[0].ID, subtasks[1].ID)
	a.add(turn, "", &journal.DelegationStarted{CallID: id, Subtasks: subtasks})
	for _, child := range subtasks[1:] {
		a.add(turn, child.ID, &journal.DelegateStarted{Prompt: a.text()})
	}
	for range 2 {
		for _, child := range subtasks[1:] {
			a.useTool(turn, child.ID)
		}
	}
	for _, child := range subtasks {
		a.add(turn, child.ID, &journal.DelegateFinished{Reason: conversation.Done})
	}
	a.add(turn, "", &journal.DelegationFinished{Status: "Done"}, &journal.ToolFinished{CallID: id, Output: "report"})
}

func (a *author) state() (id string, seq int64) {
	a.journal.View(func(state *journal.State) { id, seq = state.ID, state.Seq })
	return id, seq
}

// queries returns reads of every kind, from the start, from the middle and from past the end.
func (a *author) queries() []string {
	_, seq := a.state()
	queries := []string{
		"log", "summary", "approvals", "transcript", "transcript?limit=1000", "turns/none", "log?turn=none", "transcript?delegate=d-none",
		"log?after=9223372036854775807", "transcript?after=9223372036854775807", fmt.Sprint("log?after=", a.Int64N(seq+1)),
	}
	for range 10 {
		queries = append(queries, fmt.Sprintf("transcript?after=%d&limit=%d", a.Int64N(seq+1), 1+a.IntN(1<<a.IntN(7))))
	}
	for _, at := range a.Perm(len(a.turns))[:min(len(a.turns), 16)] {
		turn := a.turns[at]
		var span journal.Span
		a.journal.View(func(state *journal.State) { span, _ = state.SpanOf(turn) })
		within := span.First + a.Int64N(span.Last-span.First+1)
		queries = append(queries, "turns/"+turn, "log?follow=true&turn="+turn, fmt.Sprintf("log?turn=%s&after=%d", turn, within))
	}
	for _, id := range a.delegates[:min(len(a.delegates), 6)] {
		queries = append(queries, "transcript?delegate="+id, fmt.Sprintf("transcript?delegate=%s&limit=2&after=%d", id, a.Int64N(seq+1)))
	}
	return queries
}

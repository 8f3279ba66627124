package journal

import (
	"fmt"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/chain"
)

const (
	// heldTurns is how many finished turns stay in memory: more than a status lists.
	heldTurns = 80
	// heldAnswerBytes is how much of each one's answer stays: more than a status shows.
	heldAnswerBytes = 17 << 10
)

// State is everything that is derived from the events. The same code folds an event as it is
// written and as it is read back, so a restart cannot change what a session knows.
//
// Of older turns and of children that have ended, it keeps only where their events lie.
type State struct {
	// ID is the journal's own, fixed when it is created.
	ID string
	// Seq is the number of the last committed event.
	Seq        int64
	SessionUID string
	// Binding is nil until the first is committed.
	Binding      *link.Identity
	Chain        chain.State
	BreakerReset string
	// Checkout is nil until the workspace has one.
	Checkout   *CheckedOut
	Following  Following
	Publishing Publishing
	// CopiedInto is true once a user has copied files into the workspace.
	CopiedInto bool

	History History
	// Turns holds the unfinished turns and the latest others, and Queue the unfinished ones, both in order.
	Turns, Queue []*Turn
	Usage        conversation.Usage
	LastActivity time.Time
	Memory       Memory
	Tally        Tally

	byName      map[string]*Turn
	retired     map[string]Span
	delegates   map[string]*Delegate
	harnesses   map[[2]string]HarnessState
	openCalls   []openCall
	hosts       recordedHosts
	grants      map[grant]bool
	attachments map[conversation.Attachment]bool
	observers   []Observer
	// setups is by the agent's name.
	setups            map[string]agentSetup
	interruptedSetups int
	// keepsWholeAnswers is true for the state that one turn is read back into.
	keepsWholeAnswers bool
}

// Observer is told of each event, as it is committed or read back, with the state before it. It runs under the journal's lock.
// It hears the whole journal again after an import.
type Observer func(before *State, e *Event)

// Span is the numbers of the first and the last event of something. Last is 0 until there is a last.
type Span struct{ First, Last int64 }

func newState() State {
	return State{
		byName: map[string]*Turn{}, retired: map[string]Span{}, delegates: map[string]*Delegate{}, harnesses: map[[2]string]HarnessState{},
		setups: map[string]agentSetup{},
	}
}

// Turn returns the named turn if it is among Turns, and otherwise nil. Journal.Turn finds any.
func (s *State) Turn(name string) *Turn { return s.byName[name] }

// SpanOf reports where a turn lies, and whether it was ever accepted.
func (s *State) SpanOf(name string) (Span, bool) {
	if turn := s.byName[name]; turn != nil {
		return Span{turn.AcceptSeq, turn.FinishSeq}, true
	}
	span, known := s.retired[name]
	return span, known
}

// TurnCount is the number of turns that were ever accepted.
func (s *State) TurnCount() int64 { return int64(len(s.Turns) + len(s.retired)) }

// HistoryOf returns the session's history for "", and otherwise that of a child in the turn's group.
func (s *State) HistoryOf(turn *Turn, thread string) *History {
	if thread == "" {
		return &s.History
	}
	return turn.Group.Child(thread).History
}

// admit guards the rules that everything else leans on: a name is accepted once, nothing follows a
// turn's final event, and a child's events come while its group lasts.
func (s *State) admit(events ...Event) error {
	var open map[string]bool
	mark := func(name string, inProgress bool) {
		if open == nil {
			open = map[string]bool{}
		}
		open[name] = inProgress
	}
	for _, e := range events {
		inProgress, known := open[e.Turn]
		if span, accepted := s.SpanOf(e.Turn); !known && accepted {
			inProgress, known = span.Last == 0, true
		}
		if turn := s.byName[e.Turn]; e.Thread != "" && (turn == nil || turn.ThreadOf(e.Thread) == nil) {
			return fmt.Errorf("%s is for child %q, which turn %q does not have", nameOf(e.Body), e.Thread, e.Turn)
		}
		if scope := KindOf(e.Body).scope; scope == ofSession || scope == ofEither && e.Turn == "" {
			continue
		}
		switch e.Body.(type) {
		case *TurnAccepted:
			if known {
				return fmt.Errorf("turn %q was accepted before", e.Turn)
			}
			mark(e.Turn, true)
			continue
		case *TurnFinished:
			mark(e.Turn, false)
		}
		if !inProgress {
			return fmt.Errorf("%s is for turn %q, which is not in progress", nameOf(e.Body), e.Turn)
		}
	}
	return nil
}

func (s *State) apply(e *Event) {
	for _, observe := range s.observers {
		observe(s, e)
	}
	s.followCalls(e)
	s.noteAttachments(e)
	s.fold(e)
}

func (s *State) fold(e *Event) {
	switch body := e.Body.(type) {
	case *Attached:
		// An archive must not be able to write to a store, to call a webhook, to set what a call cost, or to allow one.
		s.SessionUID, s.Memory, s.openCalls, s.grants = body.SessionUID, Memory{}, nil, nil
		s.hosts, s.Following.inherited = recordedHosts{}, s.Checkout != nil
		// A pull request's reviews go to the one session that opened it.
		s.Publishing = Publishing{}
	case *Bound:
		s.Binding, s.Chain = &body.Identity, body.Chain
	case *ChainChanged:
		s.Chain = body.Chain
	case *BreakerReset:
		s.BreakerReset, s.Chain = body.Value, s.Chain.Reset()
	case *CheckedOut:
		s.Checkout, s.Following.Tip = body, body.Commit
	case *CopiedInto:
		s.CopiedInto = true
	case *SetupStarted:
		s.foldSetupStart(body)
	case *SetupFinished:
		s.foldSetupEnd(body)
	case *PublishSettled:
		s.foldPublishEnd(body)
	case *SetupDelta:
	case sideEvent:
		body.applyTo(s, e)
	case *TurnAccepted:
		turn := &Turn{Name: e.Turn, Prompt: body.Prompt, PromptDigest: body.digest(), WantAgent: body.Agent, AcceptSeq: e.Seq}
		turn.OutputSchema, turn.Attachments, turn.Steer = body.OutputSchema, body.Attachments, body.Steer
		turn.ModelSettings = body.ModelSettings
		turn.By, turn.MemoryScope, turn.Revision, turn.PostedAt = body.By, body.MemoryScope, body.Revision, body.PostedAt
		turn.takeTools(body)
		s.byName[e.Turn], s.Turns, s.Queue, s.LastActivity = turn, append(s.Turns, turn), append(s.Queue, turn), e.Time
	default:
		s.applyToTurn(s.byName[e.Turn], e)
	}
}

// retire takes a finished turn out of the queue, and the oldest such out of memory.
func (s *State) retire(t *Turn, at time.Time) {
	if !s.keepsWholeAnswers {
		t.abridgeAnswer()
	}
	s.Queue, s.LastActivity = slices.DeleteFunc(s.Queue, func(queued *Turn) bool { return queued == t }), at
	if len(s.Turns)-len(s.Queue) > heldTurns {
		at := slices.IndexFunc(s.Turns, (*Turn).Finished)
		oldest := s.Turns[at]
		s.retired[oldest.Name], s.Turns = Span{oldest.AcceptSeq, oldest.FinishSeq}, slices.Delete(s.Turns, at, at+1)
		delete(s.byName, oldest.Name)
	}
}

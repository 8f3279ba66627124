package journal

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
)

const (
	maxWarnings     = 8
	maxWarningBytes = 1024
)

// Turn is the state of one turn.
type Turn struct {
	Name, Prompt, PromptDigest string
	// WantAgent is the precondition, and Agent the one that ran the turn.
	WantAgent, Agent      string
	Provider              string
	StartedAt, FinishedAt time.Time
	// AcceptSeq, StartSeq and FinishSeq are the numbers of the events that did those things, or 0.
	AcceptSeq, StartSeq, FinishSeq int64

	// By is the author, and CancelledBy the user who cancelled the turn. Each is empty if it is not known.
	By, CancelledBy string
	// PostedAt is as in TurnAccepted. MemoryScope and Revision are the session's when the turn was accepted, and then when it started.
	PostedAt              int64
	MemoryScope, Revision string
	// FollowDue is true until a turn that is to bring the checkout up to date has tried to.
	FollowDue bool
	// Attachments are kept until the turn ends, as the prompt is.
	Attachments []conversation.Attachment
	// ModelSettings are for the calls of the turn's own thread.
	ModelSettings conversation.ModelSettings
	// Steer is true if the turn may join a running one, and Joined names the one that it did join.
	Steer  bool
	Joined string

	Thread
	// Group is nil unless the call in flight has delegated.
	Group *Group
	// publishing has the ids of calls whose outcome a forge can tell.
	publishing []string

	Reason   conversation.StopReason
	Message  string
	Warnings []string
	Usage    conversation.Usage

	// Changed lists the first of the files that the turn changed. The event ChangedSeq has all, with diffs.
	Changed    FilesChanged
	ChangedSeq int64

	// OutputSchema is kept until the turn ends. Structured is the answer's object, once that fits it.
	OutputSchema, Structured json.RawMessage
	// Briefed is true once the prompt has had its additions, and Repaired once a repair was asked for.
	Briefed, Repaired bool
	// Caller is kept until the turn ends. ToolsDigest is that of the tools which the turn was accepted with.
	Caller      Caller
	ToolsDigest [sha256.Size]byte
	// AfterTurn is what plugins say when the turn ends.
	AfterTurn []PluginNote

	// InWorkspace is true once a tool has run for an agent that has one, so that files may have changed.
	InWorkspace bool
	// Calls counts those that have started or were refused, in every thread.
	Calls int64
	// Parked is true from a request to an approver or the caller until the turn's first step after the answer. Nothing runs
	// meanwhile, so that time is not the turn's, and a runner that dies takes nothing from it.
	Parked  bool
	Paused  bool
	Crashes int
	// AskedAt is when the last such request was made.
	AskedAt time.Time
	// Ran is the time that an unfinished turn has run, up to its last event.
	Ran time.Duration

	lastEvent time.Time
	// joinedBy holds the steers that end with this turn, each of which has endsWithAnother until then.
	joinedBy        []*Turn
	endsWithAnother bool
	// abridged is true if Output or Structured is no longer whole. Journal.Turn reads both back.
	abridged bool
}

func (t *Turn) abridgeAnswer() {
	if len(t.Output) > heldAnswerBytes {
		t.Output, t.abridged = strings.Clone(clip.Head(t.Output, heldAnswerBytes)), true
	}
	if len(t.Structured) > heldAnswerBytes {
		t.Structured, t.abridged = nil, true
	}
}

// Started reports whether the turn has begun to run.
func (t *Turn) Started() bool { return t.StartSeq != 0 }

// Finished reports whether the turn has ended.
func (t *Turn) Finished() bool { return t.Reason != "" }

// Threads returns the children that are at work, and then the turn's own thread.
func (t *Turn) Threads() (threads []*Thread) {
	if t.Group != nil {
		for _, child := range t.Group.Children {
			if child.Started && child.Reason == "" {
				threads = append(threads, &child.Thread)
			}
		}
	}
	return append(threads, &t.Thread)
}

// ThreadOf returns the turn's own thread for "", and otherwise that of a child in its group, or nil.
func (t *Turn) ThreadOf(id string) *Thread {
	if id == "" {
		return &t.Thread
	}
	if child := t.Group.Child(id); child != nil {
		return &child.Thread
	}
	return nil
}

func (s *State) applyToTurn(t *Turn, e *Event) {
	if _, resumed := e.Body.(*TurnResumed); t.Started() && !resumed && !t.Parked {
		t.Ran += max(e.Time.Sub(t.lastEvent), 0)
	}
	_, decided := e.Body.(*ApprovalDecided)
	t.lastEvent, t.Parked = e.Time, t.Parked && (decided || t.Waits())

	thread := t.ThreadOf(e.Thread)
	switch body := e.Body.(type) {
	case *TurnStarted:
		t.Agent, t.StartedAt, t.StartSeq, t.MemoryScope = body.Agent, e.Time, e.Seq, body.MemoryScope
		t.Revision, t.FollowDue = body.Revision, body.Follows
		s.History.ask(e, t.Prompt, t.Attachments)
		s.Memory.Unflushed++
		s.closeSetup(body.Agent)
		s.hosts = recordedHosts{}
	case *CheckoutFollowed:
		s.foldFollowed(t, e, body)
	case *PublishStarted:
		s.foldPublishStart(t, e, body)
	case *TurnJoined:
		s.join(t, e, body)
	case *Steered:
		// The answer that is checked against the schema is the one that follows.
		t.Structured, t.Repaired = nil, false
	case *TurnPaused:
		t.Paused = true
	case *TurnResumed:
		if !t.Paused {
			t.Crashes++
		}
		t.Paused = false
	case *TurnFinished:
		t.Reason, t.Message, t.FinishedAt, t.FinishSeq, t.Prompt = body.Reason, body.Message, e.Time, e.Seq, ""
		// Ran comes from deltas too, which are not read back for a finished turn.
		t.Ran, t.OutputSchema, t.AfterTurn, t.Group, t.Attachments = 0, nil, nil, nil, nil
		t.CancelledBy, t.Caller = body.By, Caller{}
		t.releaseSteers()
		s.retire(t, e.Time)
		if t.Started() {
			s.hosts = recordedHosts{}
		}
	case *Replied:
		s.endCall(t, body.Provider, body.Usage)
	case *ReplyDiscarded:
		s.endCall(t, body.Provider, body.Usage)
	case *Guidance:
		t.Briefed, t.Repaired = t.Briefed || body.Attached && !body.Checkout, t.Repaired || body.Repair
		t.Caller.Reminded = t.Caller.Reminded || body.Reminder
	case *PluginsLoaded:
		t.Briefed, t.AfterTurn = true, body.AfterTurn
	case *OutputChecked:
		t.Structured = body.Output
	case *CallerAnswered:
		t.takeAnswer(body)
	case *ApprovalRequested, *CallerAsked:
		t.Parked, t.AskedAt, s.LastActivity = true, e.Time, e.Time
	case *ApprovalDecided:
		s.takeGrant(t, thread, body)
	case *FilesChanged:
		t.Changed, t.ChangedSeq = body.Listing(MaxListedBytes), e.Seq
	case *ToolStarted:
		t.Calls, t.InWorkspace = t.Calls+1, t.InWorkspace || s.Binding != nil && s.Binding.Workspace
		s.spend(t, conversation.Usage{ToolCalls: 1})
	case *ToolFinished:
		if !slices.Contains(thread.Running, body.CallID) {
			t.Calls++
		}
	case *HarnessState:
		t.InWorkspace, s.harnesses[[2]string{body.Agent, body.Type}] = true, *body
	case *Warning:
		t.warn(body.Message)
	default:
		s.applyToGroup(t, e)
	}
	thread.apply(e)
	s.HistoryOf(t, e.Thread).apply(e)
}

// warn keeps the first warnings and the latest, which is often about how the turn ended.
func (t *Turn) warn(message string) {
	message = clip.Ellipsis(message, maxWarningBytes)
	switch {
	case slices.Contains(t.Warnings, message):
	case len(t.Warnings) < maxWarnings:
		t.Warnings = append(t.Warnings, message)
	default:
		t.Warnings[maxWarnings-2], t.Warnings[maxWarnings-1] = "There are more warnings in the session's log.", message
	}
}

func (s *State) endCall(t *Turn, provider string, usage conversation.Usage) {
	t.Provider = cmp.Or(provider, t.Provider)
	s.spend(t, usage)
}

// spend takes a nil turn for what is spent between turns.
func (s *State) spend(t *Turn, usage conversation.Usage) {
	s.Usage.Add(usage)
	if t != nil {
		t.Usage.Add(usage)
	}
}

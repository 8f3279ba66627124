package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/inbox"
)

// Ask sends a prompt and waits for its result, as Turn.Wait does. If it fails before the turn has ended
// it cancels the turn, so that asking again does not run the prompt twice.
func (s *Session) Ask(ctx context.Context, prompt string) (*live.Turn, error) {
	turn, err := s.Send(ctx, v1alpha1.Turn{Prompt: prompt})
	if err != nil {
		return nil, err
	}
	result, err := turn.Wait(ctx)
	if result == nil {
		return nil, (&cancelling{Turn: turn}).abandon(ctx, err)
	}
	return result, err
}

// Send adds a turn, and returns once the session's journal holds it. If the inbox is full, it waits for
// room. To a private session it posts the turn, as Post does.
//
// A name makes Send idempotent: sending that name and prompt again, after any error, runs it at most
// once. A turn with no name gets a random one, and is cancelled if Send fails.
func (s *Session) Send(ctx context.Context, turn v1alpha1.Turn) (*Turn, error) {
	return s.SendIf(ctx, turn, nil)
}

// SendIf is Send with a precondition. The turn is added only to a version of the session that admit has accepted, so no
// other write can come between the check and the send. An error from admit ends the send. admit is not called for a turn
// that the session already lists.
func (s *Session) SendIf(ctx context.Context, turn v1alpha1.Turn, admit func(*v1alpha1.AgentSession) error) (*Turn, error) {
	return s.SendWithTools(ctx, turn, nil, admit)
}

// SendWithTools is SendIf for a turn with tools that the caller runs. Such a turn is always posted. When its log has a
// live.CallerAsked, run the calls and give their results to Answer. Both tools and admit may be nil.
func (s *Session) SendWithTools(
	ctx context.Context, turn v1alpha1.Turn, tools *live.CallerTools, admit func(*v1alpha1.AgentSession) error,
) (*Turn, error) {
	if err := inbox.CheckTools(tools); err != nil {
		return nil, &kindError{ErrInvalid, err}
	}
	sending, err := s.prepare(turn, admit)
	if err != nil {
		return nil, err
	}
	sending.tools = tools
	return sending.conclude(ctx, s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) {
		if session.Private() || tools != nil {
			return sending.postStep(ctx, session)
		}
		return sending.step(ctx, session)
	}))
}

func (s *Session) prepare(turn v1alpha1.Turn, admit func(*v1alpha1.AgentSession) error) (*sending, error) {
	turn, err := checkTurn(turn)
	if err != nil {
		return nil, err
	}
	unnamed := turn.Name == ""
	if unnamed {
		turn.Name = "t-" + randomName()
	}
	return &sending{Turn: s.Turn(turn.Name), entry: turn, unnamed: unnamed, admit: admit}, nil
}

// conclude cancels an unnamed turn that may have been sent, if the send has failed.
func (s *sending) conclude(ctx context.Context, err error) (*Turn, error) {
	switch {
	case err == nil:
		return s.session.Turn(s.name), nil
	case s.unnamed && s.tried:
		return nil, (&cancelling{Turn: s.Turn, generation: s.generation}).abandon(ctx, err)
	case s.unconfirmed:
		return nil, &UnconfirmedError{Turn: s.Turn, Cause: err}
	}
	return nil, err
}

// abandon cancels a turn that the caller has no handle on. It returns the cause, and adds any failure to cancel.
func (c *cancelling) abandon(ctx context.Context, cause error) error {
	if err := cleanUp(ctx, c.run); err != nil && !errors.Is(err, ErrNotFound) {
		// Only the cause is wrapped, because that gives the error its kind.
		return fmt.Errorf("%w, and turn %q could not be cancelled: %s", cause, c.name, err.Error())
	}
	return cause
}

// sending is a turn that has not been accepted yet.
type sending struct {
	*Turn
	entry   v1alpha1.Turn
	tools   *live.CallerTools
	unnamed bool
	admit   func(*v1alpha1.AgentSession) error
	// tried is true once the entry may have been written.
	tried bool
	// generation is the generation after the entry's last write. Earlier versions of the session are ignored.
	generation int64
	// cleared is the generation at which a finished turn was last removed to make room.
	cleared int64
}

func (s *sending) step(ctx context.Context, session *v1alpha1.AgentSession) (accepted bool, err error) {
	listed, other := session.Status.Turn(s.name), inInbox(session, s.name)
	switch {
	case session.Generation < max(s.generation, s.cleared):
		return false, nil
	case !s.unnamed && other != nil && other.Prompt == s.entry.Prompt && inbox.CanonicalSchema(other) != inbox.CanonicalSchema(&s.entry):
		return false, failure(ErrNameReused, "turn %q of session %q has another output schema: choose a new name", s.name, session.Name)
	case !s.unnamed && other != nil && other.Prompt == s.entry.Prompt && !slices.Equal(other.Attachments, s.entry.Attachments):
		return false, failure(ErrNameReused, "turn %q of session %q has other attachments: choose a new name", s.name, session.Name)
	case !s.unnamed && other != nil && other.Prompt == s.entry.Prompt && other.Steer != s.entry.Steer:
		return false, failure(ErrNameReused, "turn %q of session %q has steer: %t: choose a new name", s.name, session.Name, other.Steer)
	case listed != nil && listed.PromptDigest != "" && listed.PromptDigest != inbox.Digest(&s.entry):
		return false, s.withdraw(ctx, session, ErrNameReused,
			"turn %q of session %q had another prompt or output schema, or other attachments or modelSettings: choose a new name",
			s.name, session.Name)
	case listed != nil && (listed.PromptDigest != "" || listed.StopReason != v1alpha1.StopRejected):
		s.session.removeFinished(ctx, session, "")
		return true, nil
	case session.Status.Phase == v1alpha1.SessionClosed || session.Spec.Closed && !s.tried:
		return false, s.withdraw(ctx, session, ErrClosed, "session %q is closed, and takes no more turns", session.Name)
	case suspended(session) && s.tried && !s.unnamed:
		// A cancel would use up the name, which the caller wants again after resuming.
		return false, s.withdraw(ctx, session, ErrSuspended, "%w", errSuspended(session))
	case suspended(session) || session.Spec.Suspend && !s.tried:
		return false, errSuspended(session)
	case other != nil && other.Prompt != "" && other.Prompt != s.entry.Prompt:
		return false, failure(ErrNameReused, "turn %q of session %q has another prompt: choose a new name", s.name, session.Name)
	case other != nil:
		return false, nil
	case !fits(session, &s.entry):
		return false, s.makeRoom(ctx, session)
	}
	owner := manager{name: turnOwner + s.name}
	if s.admit != nil {
		if err := s.admit(session); err != nil {
			return false, err
		}
		owner.version = session.ResourceVersion
	}
	s.tried = true
	generation, err := s.session.put(ctx, session, s.entry, owner)
	s.generation = max(s.generation, generation)
	return false, err
}

// withdraw removes an entry that is not to run, if this send added it. One that is being cancelled stays,
// so that its prompt reaches the log.
func (s *sending) withdraw(ctx context.Context, session *v1alpha1.AgentSession, kind error, format string, args ...any) error {
	entry := inInbox(session, s.name)
	if s.tried && (entry == nil || !entry.Cancel || finished(session, s.name)) {
		_, _ = s.session.disown(ctx, session, turnOwner+s.name) // the reason below matters more
	}
	s.tried = false
	return failure(kind, format, args...)
}

// makeRoom removes a finished entry that a client has left behind, for example by crashing. If there is none, the send
// waits for an unfinished turn to end.
func (s *sending) makeRoom(ctx context.Context, session *v1alpha1.AgentSession) error {
	ours := clientTurns(session)
	if at := slices.IndexFunc(ours, func(name string) bool { return finished(session, name) }); at >= 0 {
		generation, err := s.session.remove(ctx, session, ours[at])
		s.cleared = max(s.cleared, generation)
		return err
	}
	if len(ours) > 0 || slices.ContainsFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return !finished(session, turn.Name) }) {
		return nil
	}
	return failure(ErrInboxFull, "spec.turns of session %q is full of finished turns: remove some", session.Name)
}

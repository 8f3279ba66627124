package client

import (
	"context"
	"errors"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/conversation"
)

const (
	turnOwner = "parley-client/turn/"
	// The limits of spec.turns.
	inboxTurns = 64
	inboxBytes = 512 << 10
)

// Ask sends a prompt and waits for its result, as Turn.Wait does.
func (s *Session) Ask(ctx context.Context, prompt string) (*live.Turn, error) {
	turn, err := s.Send(ctx, v1alpha1.Turn{Prompt: prompt})
	if err != nil {
		return nil, err
	}
	return turn.Wait(ctx)
}

// Send adds a turn, and returns once the session's journal holds it. If the inbox is full, it waits for
// room.
//
// A name makes Send idempotent: sending that name and prompt again, after any error, runs it at most
// once. A turn with no name gets a random one, and is cancelled if Send fails.
func (s *Session) Send(ctx context.Context, turn v1alpha1.Turn) (*Turn, error) {
	if strings.TrimSpace(turn.Prompt) == "" {
		return nil, failure(ErrInvalid, "the prompt is empty")
	}
	if len(turn.Prompt) > inboxBytes {
		return nil, failure(ErrInvalid, "the prompt has %d bytes, and a session's inbox holds 512 KiB", len(turn.Prompt))
	}
	// JSON would make this change anyway, and the digest must be of what arrives.
	turn.Prompt = string([]rune(turn.Prompt))
	unnamed := turn.Name == ""
	if unnamed {
		turn.Name = "t-" + randomName()
	}
	sending := &sending{Turn: s.Turn(turn.Name), entry: turn}
	err := s.await(ctx, func(session *v1alpha1.AgentSession) (bool, error) { return sending.step(ctx, session) })
	if err == nil {
		return sending.Turn, nil
	}
	if unnamed && sending.tried {
		_ = cleanUp(ctx, sending.Cancel) // whatever failed the send may fail this too
	}
	return nil, err
}

// sending is a turn that has not been accepted yet.
type sending struct {
	*Turn
	entry v1alpha1.Turn
	tried bool
	// generation is that of the last write, before which a version of the session is old news.
	generation int64
}

func (s *sending) step(ctx context.Context, session *v1alpha1.AgentSession) (accepted bool, err error) {
	listed := session.Status.Turn(s.name)
	switch {
	case session.Generation < s.generation:
		return false, nil
	case listed != nil && listed.PromptDigest != "" && listed.PromptDigest != conversation.PromptDigest(s.entry.Prompt):
		return false, s.withdraw(ctx, session, ErrNameReused, "turn %q of session %q had another prompt: choose a new name", s.name, session.Name)
	case listed != nil && (listed.PromptDigest != "" || listed.StopReason != v1alpha1.StopRejected):
		return true, nil
	case session.Status.Phase == v1alpha1.SessionClosed || session.Spec.Closed && !s.tried:
		return false, s.withdraw(ctx, session, ErrClosed, "session %q is closed, and takes no more turns", session.Name)
	case session.Spec.Suspend && !s.tried:
		return false, failure(ErrSuspended, "session %q is suspended: resume it first", session.Name)
	}
	if at := slices.IndexFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return turn.Name == s.name }); at >= 0 {
		if other := session.Spec.Turns[at].Prompt; other != "" && other != s.entry.Prompt {
			return false, failure(ErrNameReused, "turn %q of session %q has another prompt: choose a new name", s.name, session.Name)
		}
		return false, nil
	}
	if !s.fits(session) {
		return false, s.makeRoom(ctx, session)
	}
	return false, s.offer(ctx, session)
}

// withdraw removes an entry that will never run, if this send added it.
func (s *sending) withdraw(ctx context.Context, session *v1alpha1.AgentSession, kind error, format string, args ...any) error {
	if s.tried {
		s.tried = false
		_ = s.session.disown(ctx, session, turnOwner+s.name) // the reason below matters more
	}
	return failure(kind, format, args...)
}

func (s *sending) offer(ctx context.Context, session *v1alpha1.AgentSession) error {
	s.tried = true
	err := reconnecting(ctx, func(connected func()) error {
		connected()
		written, err := s.session.own(ctx, session.UID, turnOwner+s.name, &entries{Turns: []v1alpha1.Turn{s.entry}})
		if err == nil {
			s.generation = written.Generation
		}
		return err
	})
	if errors.Is(err, ErrInvalid) && (strings.Contains(err.Error(), "Too many") || strings.Contains(err.Error(), "512 KiB together")) {
		// Another writer took the room, and the watch is about to show that.
		return nil
	}
	return err
}

func (s *sending) fits(session *v1alpha1.AgentSession) bool {
	size := len(s.entry.Prompt)
	for _, turn := range session.Spec.Turns {
		size += len(turn.Prompt)
	}
	return len(session.Spec.Turns) < inboxTurns && size <= inboxBytes
}

// makeRoom removes a finished entry that a client has left, as one that crashed does. With none, the
// send waits for a turn to finish, if there is one to wait for.
func (s *sending) makeRoom(ctx context.Context, session *v1alpha1.AgentSession) error {
	finished := func(name string) bool {
		entry := session.Status.Turn(name)
		return entry != nil && entry.Phase.Finished()
	}
	hope := false
	for _, fields := range session.ManagedFields {
		name, ours := strings.CutPrefix(fields.Manager, turnOwner)
		if hope = hope || ours; ours && finished(name) {
			written, err := s.session.own(ctx, session.UID, fields.Manager, nil)
			if err == nil {
				s.generation = written.Generation
			}
			return err
		}
	}
	if hope || slices.ContainsFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return !finished(turn.Name) }) {
		return nil
	}
	return failure(ErrInboxFull, "spec.turns of session %q is full of finished turns: remove some", session.Name)
}

package client

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
)

const (
	// A turn and its cancel have a field manager each. An apply removes what its manager no longer
	// lists, so with one manager a cancel would erase the prompt, and a repeated send the cancel.
	turnOwner   = "parley-client/turn/"
	cancelOwner = "parley-client/cancel/"
	// The limits of spec.turns.
	inboxTurns       = 64
	inboxSchemaBytes = 256 << 10
	// attachmentBytes is what an attachment takes as JSON, beside its name.
	attachmentBytes = 96
	// settingsBytes is the most that a turn's modelSettings take, with their keys in managedFields.
	settingsBytes = 384
)

// inInbox returns a turn's entry in the spec, or nil.
func inInbox(session *v1alpha1.AgentSession, name string) *v1alpha1.Turn {
	if at := slices.IndexFunc(session.Spec.Turns, func(turn v1alpha1.Turn) bool { return turn.Name == name }); at >= 0 {
		return &session.Spec.Turns[at]
	}
	return nil
}

func finished(session *v1alpha1.AgentSession, name string) bool {
	entry := session.Status.Turn(name)
	return entry != nil && entry.Phase.Finished()
}

// Unfinished names the turns that have yet to end, accepted or not, in the order that they run in.
func Unfinished(session *v1alpha1.AgentSession) (names []string) {
	for i := range session.Status.Turns {
		if turn := &session.Status.Turns[i]; !turn.Phase.Finished() {
			names = append(names, turn.Name)
		}
	}
	for _, turn := range session.Spec.Turns {
		if session.Status.Turn(turn.Name) == nil && !turn.Cancel {
			names = append(names, turn.Name)
		}
	}
	return names
}

// clientTurns names the turns whose entries a client has written to.
func clientTurns(session *v1alpha1.AgentSession) (names []string) {
	for _, fields := range session.ManagedFields {
		for _, prefix := range []string{turnOwner, cancelOwner} {
			if name, ours := strings.CutPrefix(fields.Manager, prefix); ours && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// remove deletes every field of a turn's entry that clients have written. It returns what disown returns.
func (s *Session) remove(ctx context.Context, session *v1alpha1.AgentSession, name string) (generation int64, err error) {
	return s.disown(ctx, session, turnOwner+name, cancelOwner+name)
}

// fits reports whether the inbox has room for one more entry, by the rules of the schema and the admission policy.
func fits(session *v1alpha1.AgentSession, entry *v1alpha1.Turn) bool {
	prompts, schemas, stored := len(entry.Prompt), schemaSize(entry), storedSize(entry)
	for i := range session.Spec.Turns {
		prompts += len(session.Spec.Turns[i].Prompt)
		schemas += schemaSize(&session.Spec.Turns[i])
		stored += storedSize(&session.Spec.Turns[i])
	}
	for _, annotation := range session.Annotations {
		stored += bounds.StoredSize(annotation)
	}
	return len(session.Spec.Turns) < inboxTurns &&
		prompts <= v1alpha1.MaxPromptBytes && schemas <= inboxSchemaBytes && stored <= v1alpha1.MaxStoredInboxBytes
}

// schemaSize is no less than the admission policy counts, which writes a space after each separator.
func schemaSize(entry *v1alpha1.Turn) int {
	if entry.OutputSchema == nil {
		return 0
	}
	schema := string(entry.Schema())
	return len(schema) + strings.Count(schema, ",") + strings.Count(schema, ":") + len(", []")
}

// storedSize counts a schema twice, because managedFields repeats its keys.
func storedSize(entry *v1alpha1.Turn) int {
	size := bounds.StoredSize(entry.Prompt) + 2*schemaSize(entry)
	if entry.ModelSettings != (v1alpha1.ModelSettings{}) {
		size += settingsBytes
	}
	for _, attachment := range entry.Attachments {
		size += bounds.StoredSize(attachment.Name) + attachmentBytes
	}
	return size
}

// put writes a turn's entry, retrying through any outage, and returns the generation that has it. It returns 0 and no
// error if another writer took the space or the name, or changed the version. The caller's watch will show that change.
func (s *Session) put(
	ctx context.Context, session *v1alpha1.AgentSession, entry v1alpha1.Turn, owner manager,
) (generation int64, err error) {
	err = retrying(ctx, func() error {
		if err := s.client.sign(ctx, &entry); err != nil {
			return err
		}
		written, err := writeWithGrace(ctx, func(ctx context.Context) (*v1alpha1.AgentSession, error) {
			return s.own(ctx, session.UID, owner, &entries{Turns: []v1alpha1.Turn{entry}})
		})
		if err == nil {
			generation = written.Generation
		}
		return err
	})
	if errors.Is(err, ErrConflict) && owner.version != "" || dependsOnInbox(err) && s.changedSince(ctx, session) {
		return 0, nil
	}
	return generation, err
}

// contendedField matches the fields whose rules compare an entry with what the inbox already holds. An
// admission policy names no field, and a conflict of field managers has a path that begins with a dot.
var contendedField = regexp.MustCompile(
	`^(|\.?spec\.turns(\[.*\](\.(prompt|by|cancelledBy|agent|steer|attachments.*|modelSettings.*|outputSchema.*))?)?)$`)

// dependsOnInbox reports whether another writer's entry could be the reason for a refusal.
func dependsOnInbox(err error) bool {
	// Admission forbids a write that would replace the author of an entry which another user has just added.
	if apierrors.IsForbidden(err) {
		return true
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || refusal.ErrStatus.Details == nil || !apierrors.IsInvalid(err) && !apierrors.IsConflict(err) {
		return false
	}
	return slices.ContainsFunc(refusal.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return contendedField.MatchString(cause.Field)
	})
}

// changedSince reports whether the spec has changed since this version of the session.
func (s *Session) changedSince(ctx context.Context, session *v1alpha1.AgentSession) bool {
	now, err := s.Get(ctx)
	return err == nil && now.Generation != session.Generation
}

// removeFinished removes the entry of the turn named done, and any entry that cancels a finished turn. No caller may be
// left to remove those, and they would keep the Succeeded condition False.
func (s *Session) removeFinished(ctx context.Context, session *v1alpha1.AgentSession, done string) {
	for _, name := range clientTurns(session) {
		entry := inInbox(session, name)
		if name == done || entry != nil && entry.Cancel && finished(session, name) {
			// A read-only caller may be forbidden to remove it. A later send removes what is left when it needs the space.
			_, _ = s.remove(ctx, session, name)
		}
	}
}

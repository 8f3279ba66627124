package client

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/memoryscope"
)

// maxSharedWith is the schema's limit of spec.sharedWith.
const maxSharedWith = 256

// ShareOptions is a change to the users and the groups that a private session is shared with.
type ShareOptions struct {
	// Add and Remove have names of users or groups, as kubectl auth whoami shows them.
	Add, Remove []string
	// KeepMemoryScope keeps the owner's personal memory scope. The others can then read the session, and cannot send to it.
	KeepMemoryScope bool
}

// ShareResult is the outcome of Share.
type ShareResult struct {
	// Session is the session after the change.
	Session *v1alpha1.AgentSession
	// RemovedMemoryScope is the personal scope that the session no longer has, if Share removed one.
	RemovedMemoryScope string
}

// Share changes who a private session is shared with. Only its owner and holders of the verb "administer" may do so.
//
// Sharing a session does not share its owner's memory. So if Add has a name, the same write removes a memory scope that is
// the owner's own, unless KeepMemoryScope is set.
//
// A session with no owner is ErrInvalid. Removing a name that is not listed is ErrNotFound, and changes nothing.
func (s *Session) Share(ctx context.Context, options ShareOptions) (*ShareResult, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	var result ShareResult
	var err error
	result.Session, err = s.edit(ctx, func(session *v1alpha1.AgentSession) (err error) {
		spec := &session.Spec
		if spec.SharedWith, err = options.applyTo(session); err != nil {
			return err
		}
		result.RemovedMemoryScope = ""
		if len(options.Add) > 0 && !options.KeepMemoryScope && memoryscope.BelongsTo(spec.MemoryScope, spec.Owner) {
			result.RemovedMemoryScope, spec.MemoryScope = spec.MemoryScope, ""
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &result, nil
}

func (o *ShareOptions) check() error {
	for _, name := range o.Add {
		switch {
		case strings.TrimSpace(name) == "":
			return failure(ErrInvalid, "the name of a user or a group cannot be empty")
		case utf8.RuneCountInString(name) > maxUserNameCharacters:
			return failure(ErrInvalid, "the name %.40q has more than %d characters", name, maxUserNameCharacters)
		case slices.Contains(o.Remove, name):
			return failure(ErrInvalid, "%q cannot be both added and removed", name)
		}
	}
	return nil
}

// applyTo returns a session's sharedWith after the change.
func (o *ShareOptions) applyTo(session *v1alpha1.AgentSession) ([]string, error) {
	if !session.Private() {
		return nil, failure(ErrInvalid, "session %q has no owner, so its whole namespace can use it already", session.Name)
	}
	names := session.Spec.SharedWith
	for _, name := range o.Remove {
		if !slices.Contains(names, name) {
			return nil, failure(ErrNotFound, "session %q is not shared with %.80q", session.Name, name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(o.Remove, name) })
	for _, name := range o.Add {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		if len(names) > maxSharedWith {
			return nil, failure(ErrInvalid, "a session can be shared with at most %d names: share it with a group", maxSharedWith)
		}
	}
	return names, nil
}

package rest

import (
	"context"
	"fmt"
	"net/http"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// requireMember is for a route that answers from a session's spec or status. The live API makes this check for the others.
func requireMember(ctx context.Context, s handle) error {
	found, err := s.Get(ctx)
	if err != nil {
		return err
	}
	if member, err := s.client.IsMember(ctx, found); member || err != nil {
		return err
	}
	return &exchange.Error{Status: http.StatusForbidden, Code: "forbidden", Message: fmt.Sprintf(
		"session %q is private: ask its owner, %q, to share it with you", found.Name, found.Spec.Owner)}
}

// What the caller may do to a session, of the things that have a right of their own.
type rights struct {
	// The caller may copy files into the workspace.
	Upload bool `json:"upload"`
	// The caller may decide on the calls that wait, even if the session is locked.
	Approve bool `json:"approve"`
	// The session is private, and the caller is its owner or administers it.
	Share bool `json:"share"`
}

func getRights(w http.ResponseWriter, r *http.Request, s handle) error {
	ctx := r.Context()
	found, err := s.Get(ctx)
	if err != nil {
		return err
	}
	access, err := s.client.Access(ctx, s.Name())
	if err != nil {
		return err
	}
	held := rights{Share: found.Private() && (access.Administrator || found.Spec.Owner == access.User)}
	if held.Approve, err = s.MayApprove(ctx); err != nil {
		return err
	}
	if access.Admits(found) {
		if held.Upload, err = s.MayUpload(ctx); err != nil {
			return err
		}
	}
	return exchange.Reply(w, http.StatusOK, held)
}

// Names of users or groups, as kubectl auth whoami shows them.
// +kubebuilder:validation:MaxItems=256
type memberNames []v1alpha1.UserName

type shareRequest struct {
	Add    memberNames `json:"add,omitempty"`
	Remove memberNames `json:"remove,omitempty"`
	// Keep the owner's personal memory scope, which adding a name otherwise removes. The others can then read the session,
	// and cannot send to it.
	// +kubebuilder:default=false
	KeepMemoryScope bool `json:"keep_memory_scope,omitempty"`
}

// Who a session is shared with, after a change.
type sharing struct {
	SharedWith memberNames `json:"shared_with"`
	// The owner's personal memory scope, if this request removed it from the session.
	RemovedMemoryScope string `json:"removed_memory_scope,omitempty"`
}

func share(w http.ResponseWriter, r *http.Request, s handle) error {
	request, err := exchange.Decode[shareRequest](w, r)
	if err != nil {
		return err
	}
	if len(request.Add)+len(request.Remove) == 0 {
		return exchange.Invalid("add", "add or remove must have the name of a user or a group")
	}
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	result, err := s.Share(r.Context(),
		client.ShareOptions{Add: request.Add, Remove: request.Remove, KeepMemoryScope: request.KeepMemoryScope})
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, sharing{append(memberNames{}, result.Session.Spec.SharedWith...), result.RemovedMemoryScope})
}

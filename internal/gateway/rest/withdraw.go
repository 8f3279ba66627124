package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

// withdrawTurn is for a caller who sent a turn, got no clear answer, and no longer wants it. They know only its key.
func withdrawTurn(w http.ResponseWriter, r *http.Request, s handle) error {
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	if key == "" {
		return exchange.Invalid(keyHeader, "%s is required: give the one that the turn was sent with", keyHeader)
	}
	if _, err := exchange.Decode[emptyBody](w, r); err != nil {
		return err
	}
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	name, err := turnName(r.Context(), s, key)
	if err != nil {
		return err
	}
	if err := withdraw(r.Context(), s, name); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func withdraw(ctx context.Context, s handle, name string) error {
	found, err := s.Get(ctx)
	if err != nil {
		return err
	}
	if listed := found.Status.Turn(name); listed != nil && (listed.Joined != "" || listed.Phase.Finished()) {
		// To cancel a steer that has joined would stop the turn that it steers.
		return tooLate(name, listed.Phase)
	}
	if err := s.Turn(name).Cancel(ctx); !errors.Is(err, client.ErrNotFound) {
		return err
	}
	// A posted turn is in the journal a moment before status lists it. That takes a pod.
	if !found.Private() || found.Status.PodName == "" {
		return nil
	}
	switch result, err := s.Turn(name).Detach(ctx); {
	case errors.Is(err, client.ErrNotFound):
		return nil
	case err != nil:
		return err
	case ended(result):
		return tooLate(name, v1alpha1.TurnPhase(result.Phase))
	}
	return &exchange.Error{Status: http.StatusServiceUnavailable, Code: "unavailable", Message: "the turn is just being accepted: ask again"}
}

// tooLate is nil for a turn that was cancelled, so that a withdrawal can be repeated.
func tooLate(name string, phase v1alpha1.TurnPhase) error {
	if phase == v1alpha1.TurnCancelled {
		return nil
	}
	return &exchange.Error{Status: http.StatusConflict, Code: "conflict", Message: fmt.Sprintf(
		"the session had received it as turn %q, which has already ended or steered another", name)}
}

package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

const (
	keyHeader     = "Idempotency-Key"
	keyCharacters = 255
)

type turnRequest struct {
	// At most 512 KiB as UTF-8. It is required, unless the turn has attachments.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	Prompt string `json:"prompt,omitempty"`
	// Files that were uploaded to this session, each as its upload was answered.
	// +kubebuilder:validation:MaxItems=32
	Attachments []v1alpha1.Attachment `json:"attachments,omitempty"`
	// Join the running turn, and end with it. If none runs, this is an ordinary turn. It takes no output_schema.
	// +kubebuilder:default=false
	Steer bool `json:"steer,omitempty"`
	// A JSON Schema of up to 64 KiB, which the answer must fit.
	OutputSchema *runtime.RawExtension `json:"output_schema,omitempty"`
	// A precondition: if the session has another agent when the turn is due, the turn ends as Rejected.
	AgentID string `json:"agent_id,omitempty"`
	// Answer only when the turn has ended. Hanging up does not stop it.
	// +kubebuilder:default=false
	Wait bool `json:"wait,omitempty"`
}

// idempotencyKey is "" for a request that has none.
func idempotencyKey(r *http.Request) (string, error) {
	keys := r.Header.Values(keyHeader)
	if len(keys) == 0 {
		return "", nil
	}
	key := keys[0]
	if len(keys) > 1 || key == "" || !utf8.ValidString(key) || utf8.RuneCountInString(key) > keyCharacters ||
		strings.ContainsFunc(key, unicode.IsControl) {
		return "", exchange.Invalid(keyHeader, "%s must be given once, with 1 to %d printable characters", keyHeader, keyCharacters)
	}
	return key, nil
}

// turnName is what makes a key idempotent: a session runs a name at most once. With no key it is "".
// A caller may make the key from the prompt, so in a private session the name is a keyed digest.
func turnName(ctx context.Context, s handle, key string) (string, error) {
	if key == "" {
		return "", nil
	}
	found, err := s.Get(ctx)
	var secret exchange.DigestKey
	if err == nil && found.Private() {
		secret, err = s.DigestKey(ctx)
	}
	if err != nil {
		return "", err
	}
	hash := secret.NewHash()
	hash.Write([]byte(key))
	return fmt.Sprintf("k-%.12x", hash.Sum(nil)), nil
}

func sendTurn(w http.ResponseWriter, r *http.Request, s handle) error {
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	request, err := exchange.Decode[turnRequest](w, r)
	if err != nil {
		return err
	}
	if request.Prompt == "" && len(request.Attachments) > 0 {
		request.Prompt = client.AttachmentsOnlyPrompt
	}
	name, err := turnName(r.Context(), s, key)
	if err != nil {
		return err
	}
	turn, err := exchange.Send(r.Context(), s.Session, v1alpha1.Turn{
		Name: name, Prompt: request.Prompt, Attachments: request.Attachments, Steer: request.Steer,
		OutputSchema: request.OutputSchema, Agent: request.AgentID,
	}, nil)
	if errors.Is(err, client.ErrNameReused) {
		failure := exchange.Classify(err)
		failure.Param, failure.Message =
			keyHeader, fmt.Sprintf("this key was used for turn %q, which has another prompt, output schema or attachments: choose a new key", name)
		return failure
	} else if err != nil {
		return err
	}
	// The turn now runs whatever becomes of this request, so even an error says where it is.
	w.Header().Set("Location", "/v1/sessions/"+s.Name()+"/turns/"+turn.Name())
	result, err := outcome(r.Context(), turn, request.Wait)
	if err != nil {
		return err
	} else if request.Wait {
		return exchange.Reply(w, http.StatusOK, result)
	}
	return exchange.Reply(w, http.StatusAccepted, result)
}

// outcome detaches even a turn that it waits for, so that a caller who hangs up leaves no entry behind.
func outcome(ctx context.Context, turn *client.Turn, wait bool) (*live.Turn, error) {
	result, err := turn.Detach(ctx)
	if err == nil && wait && !ended(result) {
		result, err = turn.Wait(ctx)
	}
	switch {
	case result == nil:
		return nil, err
	// Status shows this in place of the result while another writer tries the name with another prompt.
	case result.StopReason == string(v1alpha1.StopRejected) && result.FinishedAt.IsZero():
		return turn.Result(ctx)
	}
	// A turn that failed is a result like any other.
	return result, nil
}

func ended(turn *live.Turn) bool { return v1alpha1.TurnPhase(turn.Phase).Finished() }

func getTurn(w http.ResponseWriter, r *http.Request, s handle) error {
	result, err := s.Turn(r.PathValue("turn")).Result(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, result)
}

// stop cancels a turn, and returns how far it has come.
func stop(ctx context.Context, turn *client.Turn) (*live.Turn, error) {
	// Cancel knows nothing of a turn that ended long ago. Detach tells that from one that never was.
	if err := turn.Cancel(ctx); err != nil && !errors.Is(err, client.ErrNotFound) {
		return nil, err
	}
	return turn.Detach(ctx)
}

// stopStatus says whether the turns have ended, or are yet to, as in a suspended session.
func stopStatus(turns ...*live.Turn) int {
	if slices.ContainsFunc(turns, func(turn *live.Turn) bool { return !ended(turn) }) {
		return http.StatusAccepted
	}
	return http.StatusOK
}

func cancelTurn(w http.ResponseWriter, r *http.Request, s handle) error {
	if _, err := exchange.Decode[emptyBody](w, r); err != nil {
		return err
	}
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	result, err := stop(r.Context(), s.Turn(r.PathValue("turn")))
	if err != nil {
		return err
	}
	return exchange.Reply(w, stopStatus(result), result)
}

func cancelAll(w http.ResponseWriter, r *http.Request, s handle) error {
	if _, err := exchange.Decode[emptyBody](w, r); err != nil {
		return err
	}
	if err := requireMember(r.Context(), s); err != nil {
		return err
	}
	found, err := s.Get(r.Context())
	if err != nil {
		return err
	}
	// The last goes first, so that none starts when the one before it ends. To stop a steer that has joined is to stop the
	// running turn, so those count as the earliest.
	var joined, others []string
	for _, name := range client.Unfinished(found) {
		if listed := found.Status.Turn(name); listed != nil && listed.Joined != "" {
			joined = append(joined, name)
		} else {
			others = append(others, name)
		}
	}
	names := slices.Concat(joined, others)
	results := make([]*live.Turn, len(names))
	for i, name := range slices.Backward(names) {
		if results[i], err = stop(r.Context(), s.Turn(name)); err != nil {
			return err
		}
	}
	return exchange.Reply(w, stopStatus(results...), list[*live.Turn]{results})
}

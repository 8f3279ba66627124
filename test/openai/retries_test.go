package openai

import (
	"io"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/scenario"
)

// losingFirst loses the first attempt's request or its answer, so that the SDK tries again.
func losingFirst(arrives bool) option.RequestOption {
	return option.WithMiddleware(func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		if request.Header.Get("X-Stainless-Retry-Count") != "0" {
			return next(request)
		}
		if arrives {
			response, err := next(request)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
		}
		return nil, io.ErrUnexpectedEOF
	})
}

func key(value string) option.RequestOption { return option.WithHeader("Idempotency-Key", value) }

func TestTheSDKsRetryRunsOnlyWhatHadNotArrived(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	first := r.respond(ask("a", "One."), losingFirst(false))
	second := r.respond(ask("a", "One.", after(first)), losingFirst(false))
	answer, _ := r.chat(chatOf("a", "Q1"), losingFirst(false))

	for _, p := range []params{ask("a", "Two."), ask("a", "Three.", after(second)), ask("a", "Four.", in(first.Conversation.ID))} {
		refused(t, r.respondErr(p, losingFirst(true)), http.StatusConflict, "already_sent", "")
	}
	_, err := r.sdk.Chat.Completions.New(r.Context(), chatOf("a", "Q1", answer, "Q2"), losingFirst(true))
	refused(t, err, http.StatusConflict, "already_sent", "")
	assert.Equal(t, []string{"One.", "One.", "Q1", "Two.", "Three.", "Four.", "Q2"}, r.Prompts("a"))
	assert.Len(t, r.sessions(), 3)
}

func TestAnIdempotencyKeyGivesTheFirstAnswerAgain(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.Agent("b", scenario.NoWorkspace)
	first := r.respond(ask("a", "One."), key("1"), losingFirst(true))
	second := r.respond(ask("a", "Two.", after(first)), key("2"), losingFirst(true))
	assert.Equal(t, echo+"Two.", second.OutputText())
	assert.Equal(t, first.ID, r.respond(ask("a", "One."), key("1")).ID)

	refused(t, r.respondErr(ask("a", "Other."), key("1")), http.StatusConflict, "idempotency_key_reused", "")
	refused(t, r.respondErr(ask("b", "One."), key("1")), http.StatusConflict, "idempotency_key_reused", "")
	refused(t, r.respondErr(ask("a", "Other.", after(first)), key("2")), http.StatusConflict, "idempotency_key_reused", "")
	assert.Equal(t, echo+"Three.", r.respond(ask("a", "Three.", after(second))).OutputText())

	answer, session := r.chat(chatOf("a", "Q1"), key("3"), losingFirst(true))
	_, continued := r.chat(chatOf("a", "Q1", answer, "Q2"), key("4"), losingFirst(true))
	assert.Equal(t, session, continued)
	assert.Equal(t, []string{"One.", "Two.", "Three.", "Q1", "Q2"}, r.Prompts("a"))
	assert.Len(t, r.sessions(), 2)
}

func TestARequestWhoseTurnIsNotAcceptedLeavesNoSession(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.MustKubectl(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: no-patch}
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [list, use]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, create, delete]}
`, "apply", "-f", "-")
	message := refused(t, r.respondErr(ask("a", "Hi."), r.as("ada", "--role=no-patch")...), http.StatusForbidden, "forbidden", "")
	assert.Contains(t, message, "--shared")
	message = refused(t, r.respondErr(ask("a", "Hi."), through(r.SharedGatewayAs("ada"))...), http.StatusForbidden, "forbidden", "")
	assert.Contains(t, message, "cannot patch")
	assert.Empty(t, r.sessions())
}

func TestAStreamThatCannotBeginIsAnHTTPError(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace)
	r.MustKubectl(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: no-log}
rules:
- {apiGroups: [parley.dev], resources: [agents], verbs: [list, use]}
- {apiGroups: [parley.dev], resources: [agentsessions], verbs: [get, list, watch, create, patch]}
- {apiGroups: [live.parley.dev], resources: [agentsessions/turns], verbs: [create]}
`, "apply", "-f", "-")
	ada := r.as("ada", "--role=no-log")
	refused(t, r.sdk.Responses.NewStreaming(r.Context(), ask("a", "Hi."), ada...).Err(), http.StatusForbidden, "forbidden", "")
	refused(t, r.sdk.Chat.Completions.NewStreaming(r.Context(), chatOf("a", "Hi."), ada...).Err(), http.StatusForbidden, "forbidden", "")
	unknown := r.respond(ask("a", "Hi.")).ID + "x"
	refused(t, r.sdk.Responses.GetStreaming(r.Context(), unknown, responses.ResponseGetParams{}).Err(), http.StatusNotFound, "not_found", "")
}

func TestAStalledTurnIsAnErrorAndDoesNotRunLater(t *testing.T) {
	r := newRig(t, scenario.NoWorkspace, scenario.KeyFrom("absent"))
	message := refused(t, r.respondErr(ask("a", "Hi.")), http.StatusConflict, "session_stalled", "")
	assert.Contains(t, message, `Secret "absent" is missing`)
	sessions := r.sessions()
	require.Len(t, sessions, 1)
	r.lastTurn(sessions[0].Name, v1alpha1.TurnCancelled)
}

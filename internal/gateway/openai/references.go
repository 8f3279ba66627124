package openai

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
)

const (
	// maxReferences bounds the reads that give a new session the text of earlier answers.
	maxReferences = 500
	// expiredAnswer stands for an answer whose session has gone.
	expiredAnswer = "[This answer is no longer stored.]"
)

// isReference reports whether an item of a response's input stands for an earlier answer or call. Its type is optional.
func isReference(item *object) bool {
	untyped := !item.has("type") && !item.has("role") && item.has("id")
	return strings.HasPrefix(item.path, "input[") && (untyped || string(item.members["type"]) == `"item_reference"`)
}

func readReference(item *object) message {
	item.require("id")
	id := take[string](item, "id")
	if key, is := strings.CutPrefix(id, "fc_"); is && callIDPattern.MatchString("call_"+key) {
		return message{role: roleAssistant, calls: []string{"[Call call_" + key + "]"}}
	}
	return message{role: roleAssistant, id: id, reference: true}
}

func hasReferences(messages []message) bool {
	return slices.ContainsFunc(messages, func(m message) bool { return m.reference })
}

// responseID returns the id of the response that a message came from, or "" if the gateway did not issue the message's id.
func (m message) responseID() string {
	if key, is := strings.CutPrefix(m.id, "msg_"); is && idPattern.MatchString("resp_"+key) {
		return "resp_" + key
	}
	return ""
}

// sessionName is that of the session which gave the message, or "" if its id does not say.
func (m message) sessionName() string {
	if parts := idPattern.FindStringSubmatch(m.responseID()); parts != nil {
		return parts[1]
	}
	return ""
}

// findAnswer returns the response that a message came from, and its session. It is errNoSession if that is not open to the caller.
func (a *turnRequest) findAnswer(ctx context.Context, m message) (*responder, *v1alpha1.AgentSession, error) {
	found, session, err := findResponse(ctx, a.client, "", m.responseID())
	if refused, is := errors.AsType[*exchange.Error](err); is && refused.Status == http.StatusNotFound {
		return nil, nil, errNoSession
	}
	return found, session, err
}

// continueByID sends the fresh messages to the session that the last answer's id names. A history in full must have been
// matched by its label if that turn has one, so that an edited history begins a new session.
func (a *turnRequest) continueByID(ctx context.Context) (*run, error) {
	past, fresh := split(a.messages)
	said := withoutBlanks(withoutToolUse(past))
	if len(said) == 0 {
		return nil, errNoSession
	}
	last, session, err := a.findAnswer(ctx, said[len(said)-1])
	if err != nil {
		return nil, err
	}
	if a.isAnotherEndUsers(session, a.user) || !hasReferences(past) && hasHistoryLabel(session, last.turn.Name()) {
		return nil, errNoSession
	}
	// Nothing tells whether the session has had the system messages that the history begins with.
	opening := past[:slices.IndexFunc(past, func(m message) bool { return m.role != roleSystem })]
	sent, err := a.resume(ctx, session, last.turn.Name(), slices.Concat(opening, fresh))
	if cannotContinue(err) {
		return nil, errNoSession
	}
	return sent, err
}

// resolve returns the messages with the text of each reference. Only the last one must still be stored, because a conversation
// outlives the sessions that it has left.
func (a *turnRequest) resolve(ctx context.Context, messages []message) ([]message, error) {
	resolved, count := slices.Clone(messages), 0
	for i, m := range slices.Backward(messages) {
		if !m.reference {
			continue
		}
		if count++; count > maxReferences {
			return nil, refusal(http.StatusBadRequest, "context_length_exceeded", a.param,
				"a history that its session does not have may hold %d references: leave out the oldest messages", maxReferences)
		}
		answer, _, err := a.findAnswer(ctx, m)
		switch gone := errors.Is(err, errNoSession); {
		case gone && count == 1:
			return nil, refusal(http.StatusNotFound, "not_found", a.param,
				"the item %.200q is no message that is stored here for you. Its session may have expired: send its text instead", m.id)
		case gone:
			resolved[i] = message{role: roleAssistant, text: expiredAnswer}
			continue
		case err != nil:
			return nil, err
		}
		if err := answer.catchUp(ctx); err != nil {
			return nil, err
		}
		resolved[i] = message{role: roleAssistant, text: string(answer.text)}
	}
	return resolved, nil
}

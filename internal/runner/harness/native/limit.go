package native

import (
	"context"
	"strings"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/model/chain"
)

// A turn's maxOutputTokens is meant for its answer, but a server counts reasoning and tool calls against it too. So after a
// reply that the limit has cut in either of those, the next call goes without it, and only its text is bounded.

// liftLimitAfter notes whether the limit has cut a reply before its answer. It reports whether the reply is to be discarded,
// which one with text cannot be, because that may have been streamed.
func (l *loop) liftLimitAfter(answer *chain.Answer) (discard bool) {
	message := &answer.Message
	silent := strings.TrimSpace(message.Text) == ""
	l.limitLifted = answer.Limited && answer.Cut && (silent || len(message.Calls) > 0)
	if l.limitLifted && !silent {
		message.Calls[len(message.Calls)-1].Broken = "it was cut off at a token limit, which is now lifted; make the same call again"
	}
	return l.limitLifted && silent
}

// limitsAnswer reports whether the thread's answer ends where it is cut, and is not continued.
func (l *loop) limitsAnswer(turn *journal.Turn) bool {
	return l.Thread == "" && turn.ModelSettings.MaxOutputTokens > 0
}

// failCutObject ends a turn whose object is incomplete. A repair would be cut at the same place.
func failCutObject(context.Context) error {
	return conversation.Stop(conversation.OutputInvalid,
		"The answer reached the limit on output tokens before its object was complete. Raise modelSettings.maxOutputTokens.")
}

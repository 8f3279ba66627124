// Package inbox checks and converts the turns that are sent to a session. The manager, the client and the gateway must
// agree on what a valid turn is, and on what makes two the same.
package inbox

import (
	"cmp"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

// ForRunner returns an entry as a runner takes it.
func ForRunner(turn *v1alpha1.Turn) link.Turn {
	cancelledBy := turn.CancelledBy
	if turn.Prompt == "" {
		cancelledBy = cmp.Or(cancelledBy, turn.By)
	}
	return link.Turn{
		Name: turn.Name, Prompt: turn.Prompt, Agent: turn.Agent, Cancel: turn.Cancel, OutputSchema: turn.Schema(),
		Attachments: refs(turn), Steer: turn.Steer, By: turn.By, CancelledBy: cancelledBy,
		ModelSettings: conversation.ModelSettings(turn.ModelSettings),
	}
}

// Digest returns the promptDigest that status gives the entry's turn.
func Digest(turn *v1alpha1.Turn) string {
	return conversation.ModelSettings(turn.ModelSettings).Digest(conversation.PromptDigest(turn.Prompt, turn.Schema(), refs(turn)...))
}

func refs(turn *v1alpha1.Turn) (refs []conversation.FileRef) {
	for _, attachment := range turn.Attachments {
		refs = append(refs, conversation.FileRef(attachment))
	}
	return refs
}

package client

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
	"parley.dev/parley/internal/inbox"
)

// checkTurn refuses a turn that no session could take. It returns the turn as the API server would store it.
func checkTurn(turn v1alpha1.Turn) (v1alpha1.Turn, error) {
	turn, err := inbox.Check(turn)
	if err != nil {
		return turn, &kindError{ErrInvalid, err}
	}
	if size := storedSize(&turn); size > v1alpha1.MaxStoredTurnBytes {
		others := "the output schema"
		if len(turn.Attachments) > 0 {
			others = "the rest of the turn"
		}
		return turn, failure(ErrInvalid, "the prompt and %s are too large together: "+
			"they take %d bytes as stored, and the limit is %d KiB", others, size, v1alpha1.MaxStoredTurnBytes>>10)
	}
	return turn, nil
}

// checkSessionText refuses a session with a string that is not valid UTF-8, which JSON encoding would silently change.
func checkSessionText(session *v1alpha1.AgentSession) error {
	for i := range session.Spec.Turns {
		if err := bounds.CheckJSONText(session.Spec.Turns[i].Schema()); err != nil {
			return failure(ErrInvalid, "spec.turns[%d].outputSchema %w", i, err)
		}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(session)
	if err != nil {
		return failure(ErrInvalid, "the session has no JSON form: %w", err)
	}
	return checkStrings("", fields)
}

func checkStrings(path string, value any) error {
	switch value := value.(type) {
	case string:
		if err := bounds.CheckText(value); err != nil {
			return failure(ErrInvalid, "%s %w", strings.TrimPrefix(path, "."), err)
		}
	case []any:
		for i, item := range value {
			if err := checkStrings(fmt.Sprintf("%s[%d]", path, i), item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, member := range value {
			if err := checkStrings(path+"."+key, member); err != nil {
				return err
			}
		}
	}
	return nil
}

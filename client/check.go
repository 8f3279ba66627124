package client

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
)

// schemaBytes is the limit of one turn's output schema.
const schemaBytes = 64 << 10

// checkTurn refuses a turn that no session could take. It returns the turn as the API server would store it.
func checkTurn(turn v1alpha1.Turn) (v1alpha1.Turn, error) {
	if err := bounds.CheckText(turn.Prompt); err != nil {
		return turn, failure(ErrInvalid, "the prompt %w", err)
	}
	if strings.TrimSpace(turn.Prompt) == "" {
		return turn, failure(ErrInvalid, "the prompt is empty")
	}
	if err := bounds.CheckPromptSize(turn.Prompt); err != nil {
		return turn, failure(ErrInvalid, "the prompt %w", err)
	}
	if err := checkAttachments(turn.Attachments); err != nil {
		return turn, err
	}
	if turn.OutputSchema != nil {
		schema, err := checkSchema(&turn)
		if err != nil {
			return turn, err
		}
		turn.OutputSchema = &runtime.RawExtension{Raw: []byte(schema)}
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

// checkSchema returns a turn's output schema in its canonical form.
func checkSchema(turn *v1alpha1.Turn) (string, error) {
	if turn.Steer {
		return "", failure(ErrInvalid, "a steer shares the answer of the turn that it joins, so it takes no output schema")
	}
	if err := bounds.CheckJSONText(turn.Schema()); err != nil {
		return "", failure(ErrInvalid, "the output schema %w", err)
	}
	schema := canonicalSchema(turn)
	switch {
	case !strings.HasPrefix(schema, "{"):
		return "", failure(ErrInvalid, "the output schema is not a JSON object")
	case len(schema) > schemaBytes:
		return "", failure(ErrInvalid, "the output schema has %d bytes, and the limit is 64 KiB", len(schema))
	}
	return schema, nil
}

// canonicalSchema is a turn's schema as the API server would write it, or "" if it has none that is JSON.
func canonicalSchema(turn *v1alpha1.Turn) string {
	if turn.OutputSchema == nil {
		return ""
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.Turn{OutputSchema: turn.OutputSchema})
	if err != nil {
		return ""
	}
	schema, _ := json.Marshal(fields["outputSchema"]) // it has just been read from JSON
	return string(schema)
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

package harness

import (
	"context"
	"encoding/json"
	"fmt"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/structured"
)

// maxContinuations is how often in a row the model is asked to go on with an answer that was cut.
const maxContinuations = 3

// AskToContinue asks the model to continue an answer that reached the limit on output tokens. It fails the turn if that
// has happened too often in a row.
func (t Turn) AskToContinue(cuts int) error {
	if cuts > maxContinuations {
		return conversation.Stop(conversation.ProviderError,
			"The answer is incomplete: it reached the limit on output tokens %d times in a row. "+
				"Raise the provider's maxOutputTokens, or ask for less.", cuts)
	}
	return t.Record(
		&journal.Warning{Message: "The answer was cut off at the limit on output tokens, so the model was asked to continue it."},
		&journal.Guidance{Text: "Your answer was cut off at the limit on output tokens. Continue exactly where it stopped, and repeat nothing."},
	)
}

// CheckOutput validates the answer against the turn's schema, and asks the model once to repair it.
func (t Turn) CheckOutput(ctx context.Context, schema json.RawMessage, answer string, repaired bool) error {
	// A schema can be written to take very long, and neither the compiler nor the validator takes a context.
	var object json.RawMessage
	var unusable, err error
	checked := make(chan struct{})
	go func() {
		defer close(checked)
		var compiled *structured.Schema
		compiled, unusable = structured.Compile(schema)
		if unusable == nil {
			object, err = compiled.Extract(answer)
		}
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-checked:
	}
	switch {
	case unusable != nil:
		return fmt.Errorf("outputSchema cannot be used: %w", unusable)
	case err == nil:
		return t.Record(&journal.OutputChecked{Output: object})
	case repaired:
		return conversation.Stop(conversation.OutputInvalid,
			"The model was asked to repair its answer, and still %s. The turn's result has the text.", structured.Discreet(err))
	}
	return t.Record(&journal.Guidance{Text: structured.Repair(err), Repair: true})
}

package tracing

import (
	"slices"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/link"
)

// publicSpan returns what a private session's span may show. A field that is not named here is withheld.
func publicSpan(whole *link.Span) *link.Span {
	span := &link.Span{
		ID: whole.ID, Parent: whole.Parent, Kind: whole.Kind, Start: whole.Start, End: whole.End, Failure: whole.Failure, Usage: whole.Usage,
		Reason: whole.Reason, Marks: whole.Marks, Delegate: whole.Delegate, Provider: whole.Provider, Attempt: whole.Attempt,
		Purpose: whole.Purpose,
	}
	// A model may call any name, and the span does not say whether there is such a tool.
	if slices.Contains(catalog.BuiltInTools(), whole.Tool) {
		span.Tool = whole.Tool
	}
	return span
}

package event

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
)

const (
	// ReasonFiltered is the reason of a SkipError for an event that the trigger's filter leaves out.
	ReasonFiltered = "Filtered"

	// maxKeyBytes is the length past which an id or a subject is replaced with its digest.
	maxKeyBytes     = 256
	maxSummaryBytes = 200
)

// Webhook is a compiled trigger that has a webhook. It is safe for concurrent use.
type Webhook struct {
	signed              bool
	filter, subject, id *expression
	prompt              *template
}

// CompileWebhook checks and compiles a spec that has a webhook. Its error names the field and the position.
func CompileWebhook(spec *v1alpha1.AgentTriggerSpec) (*Webhook, error) {
	env, err := newEnvironment(cel.Variable(varBody, cel.DynType), cel.Variable(varHeaders, cel.MapType(cel.StringType, cel.StringType)))
	if err != nil {
		return nil, err
	}
	compile := func(field, text string, wanted ...*cel.Type) (compiled *expression, err error) {
		if text != "" {
			compiled, err = compileExpression(env, startOf("spec.webhook."+field), text, wanted...)
		}
		return compiled, err
	}
	hook := &Webhook{signed: spec.Webhook.SigningSecretRef != nil}
	if hook.filter, err = compile("filter", spec.Webhook.Filter, cel.BoolType); err != nil {
		return nil, err
	}
	if hook.subject, err = compile("subject", spec.Webhook.Subject, cel.StringType, cel.IntType, cel.UintType); err != nil {
		return nil, err
	}
	if hook.id, err = compile("id", spec.Webhook.ID, cel.StringType, cel.IntType, cel.UintType); err != nil {
		return nil, err
	}
	if hook.prompt, err = compileTemplate(env, spec.Prompt, varBody); err != nil {
		return nil, err
	}
	return hook, nil
}

// Work returns what an authenticated request asks for, or a *SkipError. Any other error may quote the event.
func (w *Webhook) Work(header http.Header, body []byte) (Work, error) {
	if len(body) > MaxBodyBytes {
		return Work{}, fmt.Errorf("the body has %d bytes, and the limit is %d MiB", len(body), MaxBodyBytes>>20)
	}
	decoded, err := decodeBody(body)
	if err != nil {
		return Work{}, err
	}
	ctx, cancel := evaluationContext()
	defer cancel()
	headers := w.visibleHeaders(header)
	values := variables{varBody: decoded, varHeaders: headers}
	if err := w.applyFilter(ctx, values); err != nil {
		return Work{}, err
	}
	id, err := evaluateKey(ctx, w.id, values)
	switch {
	case err != nil:
		return Work{}, err
	case w.id == nil:
		id = cmp.Or(headers[headerWebhookID], headers[headerIdempotencyKey], digest(body))
	case id == "":
		return Work{}, w.id.at.errorf("the id came out empty")
	}
	subject, err := evaluateKey(ctx, w.subject, values)
	if err != nil {
		return Work{}, err
	}
	prompt, err := w.prompt.render(ctx, values)
	if err != nil {
		return Work{}, err
	}
	words := strings.FieldsFunc("Webhook "+cmp.Or(subject, id), func(character rune) bool { return !unicode.IsPrint(character) })
	summary := clip.Ellipsis(strings.Join(words, " "), maxSummaryBytes)
	return Work{ID: "webhook:" + shortKey(id), Subject: shortKey(subject), Summary: summary, Prompt: prompt}, nil
}

// ManualWork is Work for a run by hand of a trigger that has a webhook. Such a run has no headers, and needs no id of the event's.
func ManualWork(spec *v1alpha1.AgentTriggerSpec, payload string) (Work, error) {
	hook, err := CompileWebhook(spec)
	if err != nil {
		return Work{}, err
	}
	hook.id = nil
	return hook.Work(nil, []byte(cmp.Or(payload, "{}")))
}

func (w *Webhook) applyFilter(ctx context.Context, values variables) error {
	if w.filter == nil {
		return nil
	}
	switch value, err := w.filter.evaluate(ctx, values); {
	case err != nil:
		return err
	case value.Type() != types.BoolType:
		return w.filter.at.errorf("the expression must give a bool, and gave %s", value.Type().TypeName())
	case value == types.False:
		return &SkipError{Reason: ReasonFiltered, Message: "spec.webhook.filter is false for this event", Summary: "Webhook"}
	}
	return nil
}

// evaluateKey returns an id or a subject, which is empty if there is no expression.
func evaluateKey(ctx context.Context, key *expression, values variables) (string, error) {
	if key == nil {
		return "", nil
	}
	value, err := key.evaluate(ctx, values)
	if err != nil {
		return "", err
	}
	switch value.(type) {
	case types.String, types.Int, types.Uint:
		return fmt.Sprint(value.Value()), nil
	}
	return "", key.at.errorf("the expression must give a string or an integer, and gave %s", value.Type().TypeName())
}

func shortKey(key string) string {
	if len(key) > maxKeyBytes {
		return digest([]byte(key))
	}
	return key
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

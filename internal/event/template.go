package event

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
)

const (
	promptField     = "spec.prompt"
	maxPlaceholders = 200
	literalHint     = "to write the braces themselves, use {{ '{{' }}"
)

// template is a compiled prompt. texts has one more element than placeholders, which stand between them.
type template struct {
	texts        []string
	placeholders []*expression
}

// compileTemplate compiles a prompt. If it has no placeholder, the variable that is named by appended is shown after it.
func compileTemplate(env *cel.Env, prompt, appended string) (*template, error) {
	if appended != "" && !strings.Contains(prompt, "{{") {
		prompt = strings.TrimRight(prompt, "\n") + "\n\nThe event:\n{{" + appended + "}}"
	}
	compiled, at := &template{}, startOf(promptField)
	for {
		text, rest, found := strings.Cut(prompt, "{{")
		compiled.texts = append(compiled.texts, text)
		if !found {
			return compiled, nil
		}
		at = at.after(text)
		end := placeholderEnd(rest)
		switch {
		case end < 0:
			return nil, at.errorf("this {{ has no }}, or a quote or a brace in it is not closed; %s", literalHint)
		case strings.TrimSpace(rest[:end]) == "":
			return nil, at.errorf("this {{ }} has no expression; %s", literalHint)
		case len(compiled.placeholders) == maxPlaceholders:
			return nil, at.errorf("a prompt may have at most %d placeholders", maxPlaceholders)
		}
		source := strings.TrimLeft(rest[:end], " \t\r\n")
		at = at.after("{{" + rest[:end-len(source)])
		placeholder, err := compileExpression(env, at, source)
		if err != nil {
			return nil, err
		}
		compiled.placeholders = append(compiled.placeholders, placeholder)
		at, prompt = at.after(source+"}}"), rest[end+len("}}"):]
	}
}

// placeholderEnd returns the offset of the first }} that is outside CEL's strings and maps, or -1.
func placeholderEnd(text string) int {
	quote, raw, depth := "", false, 0
	for i := 0; i < len(text); i++ {
		switch character := text[i]; {
		case quote != "" && character == '\\' && !raw:
			i++
		case quote != "":
			if strings.HasPrefix(text[i:], quote) {
				i += len(quote) - 1
				quote = ""
			}
		case character == '"' || character == '\'':
			raw = i > 0 && (text[i-1] == 'r' || text[i-1] == 'R')
			quote = strings.Repeat(text[i:i+1], 3)
			if !strings.HasPrefix(text[i:], quote) {
				quote = quote[:1]
			}
			i += len(quote) - 1
		case character == '{':
			depth++
		case character == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], "}}"):
			return i
		}
	}
	return -1
}

// render gives the same prompt for the same values. It evaluates the template's expressions, and never their results.
func (t *template) render(ctx context.Context, values variables) (string, error) {
	insertions := make([]insertion, len(t.placeholders))
	for i, placeholder := range t.placeholders {
		value, err := placeholder.evaluate(ctx, values)
		if err != nil {
			return "", err
		}
		text, free, err := display(value, maxInsertedBytes)
		if err != nil {
			return "", placeholder.at.errorf("the value cannot be shown: %v", err)
		}
		insertions[i] = insertion{text: text, untrusted: free && placeholder.untrusted}
	}
	prompt := assemble(t.texts, insertions)
	if strings.TrimSpace(prompt) == "" {
		return "", fmt.Errorf("%s: the prompt came out empty", promptField)
	}
	return prompt, nil
}

// TypedTemplate is a prompt that sees a struct E as event, under its fields' JSON names, and the JSON payload as body.
// It is safe for concurrent use.
type TypedTemplate[E any] struct{ template *template }

// CompileTypedTemplate compiles spec.prompt, and refuses a field that E does not have.
func CompileTypedTemplate[E any](prompt string) (*TypedTemplate[E], error) {
	eventType := reflect.TypeFor[E]()
	env, err := newEnvironment(
		ext.NativeTypes(eventType, ext.ParseStructTag("json")),
		cel.Variable(varEvent, cel.ObjectType(eventType.String())),
		cel.Variable(varBody, cel.DynType),
	)
	if err != nil {
		return nil, err
	}
	compiled, err := compileTemplate(env, prompt, varEvent)
	if err != nil {
		return nil, err
	}
	return &TypedTemplate[E]{compiled}, nil
}

// Render returns the prompt for an event. Its error may quote the event.
func (t *TypedTemplate[E]) Render(event E, body []byte) (string, error) {
	decoded, err := decodeBody(body)
	if err != nil {
		return "", err
	}
	ctx, cancel := evaluationContext()
	defer cancel()
	return t.template.render(ctx, variables{varEvent: event, varBody: decoded})
}

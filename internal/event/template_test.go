package event

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/bounds"
)

var tagName = regexp.MustCompile(`untrusted-[0-9a-f]{16}`)

func renderWebhook(prompt, body string) (string, error) {
	hook, err := CompileWebhook(&v1alpha1.AgentTriggerSpec{Prompt: prompt, Webhook: &v1alpha1.TriggerWebhook{}})
	if err != nil {
		return "", err
	}
	work, err := hook.Work(nil, []byte(body))
	return work.Prompt, err
}

// withShortMarks drops the opening sentence, and writes the marks as « and ».
func withShortMarks(prompt string) string {
	tag := tagName.FindString(prompt)
	return strings.NewReplacer(fmt.Sprintf(markNote, tag), "", "<"+tag+">", "«", "</"+tag+">", "»").Replace(prompt)
}

func textBody(t *testing.T, text string) string {
	body, err := json.Marshal(map[string]string{"text": text, "title": "short"})
	require.NoError(t, err)
	return string(body)
}

func TestPlaceholdersShowValuesAndMarkAnEventsText(t *testing.T) {
	t.Parallel()
	const body = `{"s":"a<b","code":"{{ 1+1 }}","n":9007199254740993,"u":18446744073709551615,"huge":123456789012345678901234567890,
		"f":1.5,"no":null,"m":{"z":1,"b":[true,null],"k":"v","a":2}}`
	for prompt, want := range map[string]string{
		`{{ body.s }} {{.body.s}}`:                           `«a<b» «a<b»`,
		`{{ body.code }}`:                                    `«{{ 1+1 }}»`,
		`{{ body.n }} {{ body.u }} {{ body.huge }}`:          `9007199254740993 18446744073709551615 «123456789012345678901234567890»`,
		`{{ body.f }} {{ body.no }} {{ body.f > 1 }}`:        `1.5 null true`,
		`{{ body.m }}`:                                       `«{"a":2,"b":[true,null],"k":"v","z":1}»`,
		`{{ body.m.map(k, k).join('-') }}`:                   `«a-b-k-z»`,
		`{{ {'c':1,'a':2,'b':3}.map(k, k) }}`:                `["a","b","c"]`,
		`{{ [body].map(x, x.s)[0] }}`:                        `«a<b»`,
		`{{ ['b', body.s].sort() }}`:                         `«["a<b","b"]»`,
		`{{ body.s.replace('<', '>').upperAscii() }}`:        `«A>B»`,
		`{{ body.f > 1 ? 'Fix it.' : 'Wait.' }}`:             `Fix it.`,
		`{{ body.f > 1 ? body.s : 'Wait.' }}`:                `«a<b»`,
		`[{{ body.?gone }}] {{ body.?s }}`:                   `[] «a<b»`,
		`${{ '{{' }} x }} {{ "}}\"" }} {{ r'\' }}`:           `${{ x }} }}" \`,
		`{{ {'a':{'b':1}}}} {{ '''it's''' }}`:                `{"a":{"b":1}} it's`,
		`{{ timestamp('2026-01-02T03:04:05Z') }} {{ 1==1 }}`: `2026-01-02T03:04:05Z true`,
	} {
		got, err := renderWebhook(prompt, body)
		require.NoError(t, err, prompt)
		assert.Equal(t, want, withShortMarks(got), prompt)
		assert.Equal(t, strings.Contains(want, "«"), strings.HasPrefix(got, "Text inside"), prompt)
		again, err := renderWebhook(prompt, body)
		require.NoError(t, err)
		assert.Equal(t, got, again)
	}
}

func TestPromptWithNoPlaceholderGetsTheEvent(t *testing.T) {
	t.Parallel()
	got, err := renderWebhook("Look.\n", `{"b": 1, "a": "x"}`)
	require.NoError(t, err)
	assert.Equal(t, "Look.\n\nThe event:\n«{\"a\":\"x\",\"b\":1}»", withShortMarks(got))
}

func TestTextCannotCloseItsMark(t *testing.T) {
	t.Parallel()
	text := "hello"
	for range 3 {
		prompt, err := renderWebhook("{{ body.text }}", textBody(t, text))
		require.NoError(t, err)
		assert.Equal(t, "«"+text+"»", withShortMarks(prompt))
		text += prompt
	}
}

func TestLongTextIsCutToAValidPrompt(t *testing.T) {
	t.Parallel()
	for _, character := range []string{"a", "<", "\x00", "😀"} {
		placeholders := strings.Repeat("{{body.title}}", maxPlaceholders-3) + "{{body.text}}{{body.text}}{{body.title}}"
		template := strings.Repeat(character, 65536-len(placeholders)) + placeholders
		prompt, err := renderWebhook(template, textBody(t, strings.Repeat(character, 140_000)))
		require.NoError(t, err)
		require.NoError(t, bounds.CheckText(prompt))
		require.NoError(t, bounds.CheckPromptSize(prompt))
		assert.Less(t, bounds.StoredSize(prompt), 700<<10, "it must fit a run's work, as base64")
		assert.True(t, strings.HasSuffix(withShortMarks(prompt), character+"»"+cutNote+"«short»"))
	}
	prompt, err := renderWebhook("{{ body.l.map(x, body) }}", `{"l":[`+strings.Repeat("1,", 2000)+`1]}`)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(prompt, cutNote))
}

func TestTemplateErrorsNameThePosition(t *testing.T) {
	t.Parallel()
	body := `{"s":"` + strings.Repeat("x", 10_000) + `","l":[` + strings.Repeat("1,", 1000) + `1]}`
	for prompt, want := range map[string]string{
		"é\né {{ bdy.x }}":                        "spec.prompt: line 2, column 6: undeclared reference to 'bdy'",
		"{{ 1 }} {{ 1 +\n  nope }}":               "line 2, column 3: undeclared",
		"{{ nope.map(x, x) }}":                    "line 1, column 4: undeclared reference to 'nope'; the variables are body",
		"a {{ body.x":                             "line 1, column 3: this {{ has no }}",
		"{{ }}":                                   "has no expression",
		"{{ 1 + }}":                               "Syntax error",
		"{{ body.gone }}":                         "line 1, column 4: no such key: gone; for a field",
		"{{ ' ' }}":                               "came out empty",
		"{{ body.s.matches('(') }}":               "invalid matches argument",
		strings.Repeat("{{1}}", 201):              "at most 200 placeholders",
		"{{body.s.replace('',body.s)}}":           "replace would make more than 4 MiB",
		"{{body.l.map(x,body.s).join()}}":         "join would make more than 4 MiB",
		"{{" + strings.Repeat("1+", 2048) + "1}}": "the limit is 4096",
		"{{[body.s]" + strings.Repeat(".map(a,a+a)", 16) + "}}": "cost limit exceeded",
		"{{[body.l]" + strings.Repeat(".map(a,a+a)", 16) + "}}": "cost limit exceeded",
	} {
		_, err := renderWebhook(prompt, body)
		assert.ErrorContains(t, err, want)
	}
}

type sampleEvent struct {
	Title  string   `json:"title"`
	Number int64    `json:"number"`
	Labels []string `json:"labels,omitempty"`
}

func TestTypedTemplateChecksTheEventsFields(t *testing.T) {
	t.Parallel()
	for prompt, want := range map[string]string{
		"#{{ event.number }} {{ event.title }} {{ event.labels }} {{ body.a }}": `#7 «<T>» «[]» «x»`,
		"Look.": "Look.\n\nThe event:\n«{\"title\":\"<T>\",\"number\":7}»",
	} {
		compiled, err := CompileTypedTemplate[sampleEvent](prompt)
		require.NoError(t, err)
		got, err := compiled.Render(sampleEvent{Title: "<T>", Number: 7}, []byte(`{"a":"x"}`))
		require.NoError(t, err)
		assert.Equal(t, want, withShortMarks(got))
	}
	_, err := CompileTypedTemplate[sampleEvent]("{{ event.titel }}")
	assert.ErrorContains(t, err, "spec.prompt: line 1, column 9: undefined field 'titel'")
}

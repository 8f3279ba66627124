package mcp

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/runner/secrets"
)

func TestContentThatIsNotTextIsDescribed(t *testing.T) {
	for result, want := range map[string]string{
		`{}`: "The tool returned no content.",
		`{"content":null,"structuredContent":{"n":12345678901234567890}}`:            `{"n":12345678901234567890}`,
		`{"content":[{"type":"text","text":"a\u0000"}],"structuredContent":{"n":1}}`: "a?",
		`{"content":[{"type":"image","mimeType":"image/png","data":"YWJjZA=="}]}`: "[image of type image/png, 4 bytes, not shown] " +
			"The reason is that it is broken, or is not a PNG, a JPEG, a GIF, a WebP or a PDF.",
		`{"content":[{"type":"resource","resource":{"uri":"x:a","text":"body"}}]}`: "[resource x:a]\nbody",
		`{"content":[{"type":"resource","resource":{"uri":"x:a","mimeType":"a/b",` +
			`"blob":"YWJj"}}]}`: "[resource x:a of type a/b, 3 bytes, not shown]",
		`{"content":[{"type":"resource_link","uri":"x:a","name":"A"}]}`: "[link to the resource A: x:a]",
		`{"content":[{"type":"video"},7,{"type":"text","text":"rest"}]}`: "[content of type \"video\", not shown]\n[content of type " +
			"\"malformed\", not shown]\nrest",
	} {
		assert.Equal(t, want, at(t, newSite(t, always(result))).ok("a", ""))
	}
}

func TestImagesAndPDFsAreStoredUnderTheirRealTypes(t *testing.T) {
	const gif = `{"type":"image","mimeType":"text/html","data":"R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs="}`
	const pdf = `{"type":"resource","resource":{"uri":"../../x","mimeType":"application/pdf","blob":"JVBERi0xLjQK"}}`
	c := at(t, newSite(t, always(`{"content":[`+pdf+strings.Repeat(","+gif, 32)+`]}`)))
	result := c.Call(t.Context(), "a", nil)
	require.Len(t, result.Attachments, 32)
	assert.Equal(t, []string{"result-1.pdf", "result-2.gif"}, []string{result.Attachments[0].Name, result.Attachments[1].Name})
	assert.FileExists(t, c.store.Path(result.Attachments[0].FileRef))
	assert.Contains(t, result.Output, "not shown] A result may have at most 32 files.")
}

func TestResultThatCannotBeUsedIsAToolError(t *testing.T) {
	for result, want := range map[string]string{
		`[]`:                              "malformed",
		`{"content":"text"}`:              "not a list",
		`{"resultType":"input_required"}`: "asked for input",
		`{"content":[` + strings.Repeat("{},", 600_000) + `{}]}`: "larger than 8 MiB",
	} {
		at(t, newSite(t, always(result))).fails("a", "", want)
	}
}

func TestCutLeavesNoPartOfASecret(t *testing.T) {
	const secret = "QQQQWWWWEEEERRRRTTTT"
	redact := func(text string) string { return secrets.Redact(text, []string{secret}) }
	for _, middle := range []int{0, 1000} {
		for pad := range 130 {
			ends := strings.Repeat(".", pad)
			assert.NotRegexp(t, "[QWERT]", excerpt(ends+secret+strings.Repeat(".", middle)+secret+ends, 100, redact))
		}
	}
}

package event

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// atName matches a whole name after an @ that is no part of an address or a URL. A team's name has a slash.
var atName = regexp.MustCompile(`(?:^|[^\pL\pN_/@=+-])@([\pL\pN_.-]+(?:/[\pL\pN_.-]+)?)`)

// namesIn returns every name that follows an @, wherever it stands.
func namesIn(texts ...string) []string {
	var names []string
	for _, match := range atName.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		names = append(names, strings.TrimRight(match[1], "."))
	}
	return names
}

// names reports whether the texts have the bot's name after an @. People address a GitHub App without its suffix.
func names(bot string, texts ...string) bool {
	return containsFold(namesIn(texts...), strings.TrimSuffix(bot, "[bot]"))
}

// mentions reports whether one of the Markdown texts addresses the bot, outside code, quotes, links and HTML.
func mentions(bot string, texts ...string) bool {
	return slices.ContainsFunc(texts, func(markdown string) bool { return names(bot, markdown) && names(bot, prose(markdown)) })
}

// quotingTag matches the tags of inline HTML whose content is code or a quotation.
var quotingTag = regexp.MustCompile(`(?i)^<(/?)(?:code|pre|tt|q|blockquote)[\s>]`)

func prose(markdown string) string {
	source, quoted := []byte(markdown), false
	var plain strings.Builder
	// The walker returns no error.
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.Text:
			if entering && !quoted {
				plain.Write(node.Segment.Value(source))
			}
			// The parser splits a line at each _, which a name may have.
			if !node.SoftLineBreak() && !node.HardLineBreak() {
				return ast.WalkContinue, nil
			}
		case *ast.RawHTML:
			if tag := quotingTag.FindSubmatch(node.Segments.Value(source)); tag != nil {
				quoted = len(tag[1]) == 0
			}
		case *ast.Blockquote, *ast.CodeSpan, *ast.Link, *ast.Image:
			plain.WriteByte('\n')
			return ast.WalkSkipChildren, nil
		}
		plain.WriteByte('\n')
		return ast.WalkContinue, nil
	})
	return plain.String()
}

func containsFold(list []string, wanted string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, wanted) })
}

package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/clip"
)

// metadataKeys are keys of other programs' manifests that only describe a plugin, so nothing is lost with them.
var metadataKeys = []string{
	"$schema", "author", "authors", "bugs", "category", "contributors", "displayname", "homepage", "icon",
	"interface", "keywords", "license", "publisher", "repository", "tags",
}

// reader takes typed values from nodes, and keeps the first error. A nil node is a key that was left out.
type reader struct {
	data     []byte
	err      error
	warnings []string
	// checkSchema is given the parameters of each tool, as a tree and as compact JSON.
	checkSchema func(*node, []byte) error
}

func (r *reader) fail(n *node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %s", position(r.data[:n.Index]), fmt.Sprintf(format, args...))
	}
}

func (r *reader) warn(n *node, format string, args ...any) {
	r.warnings = append(r.warnings, position(r.data[:n.Index])+": "+fmt.Sprintf(format, args...))
}

func (n *node) title() string { return cmp.Or(n.path, "the manifest") }

func (r *reader) is(n *node, want string) bool {
	if n != nil && n.kind() != want {
		r.fail(n, "%s must be %s, not %s", n.title(), want, n.kind())
	}
	return n != nil && n.kind() == want
}

// fields returns an object's values by their camelCase keys.
func (r *reader) fields(n *node, keys ...string) map[string]*node {
	if !r.is(n, anObject) {
		return nil
	}
	fields, spelt := map[string]*node{}, map[string]string{}
	for _, child := range n.children {
		i := slices.IndexFunc(keys, func(key string) bool { return child.key == key || child.key == snakeCase(key) })
		if i < 0 {
			r.unknown(child, keys)
			continue
		}
		if first, ok := spelt[keys[i]]; ok {
			r.fail(child, "%s has both %s and %s, which are one key; keep one", n.title(), first, child.key)
		}
		spelt[keys[i]] = child.key
		if child.Type != gjson.Null {
			fields[keys[i]] = child
		}
	}
	return fields
}

func (r *reader) unknown(n *node, keys []string) {
	if n.path == n.key && slices.Contains(metadataKeys, fold(n.key)) {
		return
	}
	if key := Nearest(n.key, keys); key != "" {
		r.warn(n, "the key %q is ignored; did you mean %s?", n.path, key)
		return
	}
	r.warn(n, "the key %q is ignored; Parley reads %s", n.path, strings.Join(keys, ", "))
}

func (r *reader) required(parent *node, fields map[string]*node, key string) *node {
	n := fields[key]
	if n == nil || n.Type == gjson.String && strings.TrimSpace(n.Str) == "" {
		r.fail(parent, "%s needs a %s", parent.title(), key)
	}
	return n
}

func (r *reader) fewEnough(n *node) bool {
	if len(n.children) > maxEntries {
		r.fail(n, "%s has %d entries, and the most is %d", n.path, len(n.children), maxEntries)
	}
	return len(n.children) <= maxEntries
}

func (r *reader) list(n *node) []*node {
	if !r.is(n, aList) || !r.fewEnough(n) {
		return nil
	}
	return n.children
}

func (r *reader) text(n *node, limit int) string {
	if !r.is(n, aString) {
		return ""
	}
	if len(n.Str) > limit {
		r.fail(n, "%s has %d bytes, and the most is %d", n.path, len(n.Str), limit)
	}
	return n.Str
}

// truncated reads text that only describes a plugin or a tool, so too much of it is cut with a warning, and not refused.
func (r *reader) truncated(n *node, limit int) string {
	if !r.is(n, aString) {
		return ""
	}
	if len(n.Str) > limit {
		r.warn(n, "%s has %d bytes, and is cut to %d", n.path, len(n.Str), limit)
	}
	return clip.Ellipsis(n.Str, limit)
}

// truncatedList reads a list that is only displayed, and cuts a long one with a warning.
func (r *reader) truncatedList(n *node) []*node {
	if !r.is(n, aList) {
		return nil
	}
	if len(n.children) > maxEntries {
		r.warn(n, "%s has %d entries, and is cut to %d", n.path, len(n.children), maxEntries)
	}
	return n.children[:min(len(n.children), maxEntries)]
}

// label reads a text that is shown within a line, where a line break could pass for another plugin's words.
func (r *reader) label(n *node) string {
	text := strings.TrimSpace(r.truncated(n, maxName))
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) }) {
		r.fail(n, "%s must be one line of visible characters", n.path)
	}
	return text
}

func (r *reader) tool(n *node) string {
	if !r.is(n, aString) {
		return ""
	}
	r.checkToolName(n, n.Str)
	return n.Str
}

func (r *reader) checkToolName(n *node, name string) {
	if !toolName.MatchString(name) {
		r.fail(n, "%q in %s is not a tool name: use 1 to 64 ASCII letters, digits, _ and -, and begin with a letter or _",
			clip.Ellipsis(name, 80), strings.TrimSuffix(n.path, "."+name))
	}
}

func snakeCase(key string) string {
	var b strings.Builder
	for _, c := range key {
		if unicode.IsUpper(c) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(c))
	}
	return b.String()
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// Nearest returns the name that a misspelt one most likely stands for, or "".
func Nearest(misspelt string, names []string) string {
	best, least := "", 3
	misspelt = fold(clip.Ellipsis(misspelt, 2*maxName))
	for _, name := range names {
		if d := levenshtein.ComputeDistance(misspelt, fold(name)); d < least {
			best, least = name, d
		}
	}
	return best
}

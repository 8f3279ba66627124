package structured

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"strings"
)

// opening matches the start of an object, and not the brace of a sentence or of code.
var opening = regexp.MustCompile(`\{\s*["}]`)

// lastObject never looks inside an object that is broken or cut: a part of an answer may fit the schema
// and say the opposite of the whole.
func lastObject(text string) (last json.RawMessage) {
	for at := opening.FindStringIndex(text); at != nil; at = opening.FindStringIndex(text) {
		end := closing(text, at[0])
		if candidate := []byte(text[at[0]:end]); json.Valid(candidate) {
			last = candidate
		}
		text = text[end:]
	}
	return last
}

// closing returns the end of the object that opens at start, or of the text.
func closing(text string, start int) int {
	depth, inString := 0, false
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && c == '{':
			depth++
		case !inString && c == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// Numbers yields each number of valid JSON as it is written.
func Numbers(value []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		decoder := json.NewDecoder(bytes.NewReader(value))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			if number, ok := token.(json.Number); ok && !yield(string(number)) {
				return
			}
		}
	}
}

// hasHugeNumber finds one that the validator, which is exact, would write out in full.
func hasHugeNumber(value []byte) bool {
	for number := range Numbers(value) {
		if _, exponent, _ := strings.Cut(strings.ToLower(number), "e"); len(number) > 1000 || len(strings.TrimLeft(exponent, "+-0")) > 3 {
			return true
		}
	}
	return false
}

package schema

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// allOf returns a schema with each of the patterns.
func allOf(patterns ...string) string {
	var parts []map[string]string
	for _, pattern := range patterns {
		parts = append(parts, map[string]string{"pattern": pattern})
	}
	text, _ := json.Marshal(parts)
	return `{"allOf":` + string(text) + "}"
}

func nested(levels int) string {
	return strings.Repeat("(", levels) + "a" + strings.Repeat(")*", levels)
}

func TestPatternsInRE2sSyntaxMatchAsInGo(t *testing.T) {
	texts := []string{"", "a", "ab", "AB", "a\n", "a\nb", "a_b", "a-b", "a b", "a.b", "é", "Ω", "12", "١٢", "<a>", "[a]", "{", "a{,2}", "👍"}
	for _, pattern := range []string{
		`^\pL+$`, `^\PL+$`, `^\p{Greek}$`, `^\p{^Greek}$`, `^[\pN\pP]+$`, `^[[:^alpha:]]+$`, `^[[:word:][:space:]]+$`, `\Aa\z`, `(?s)\Aa.b`,
		`(?m)\Aa$`, `(?U)^a+b`, `^\Qa.b\E$`, `^\x{1F44D}$`, `^\141$`, `^(?P<n>a)\_b$`, `^\<a\>$`, `^[\w-.]+$`, `^[\w-[\]]+$`,
		`^{$`, `^a{,2}$`, `^\d+\:?$`, `\ba\b\ `, `(?i)\A[a-b]+$`, `^a\-?$`,
	} {
		s, want := withPattern(t, pattern), regexp.MustCompile(pattern)
		for _, text := range texts {
			assert.Equal(t, want.MatchString(text), s.Validate(text) == nil, "%s on %q", pattern, text)
		}
	}
}

func TestEveryDialectIsHeldToTheBudget(t *testing.T) {
	for _, pattern := range []string{
		`\p{L}` + strings.Repeat(`[a-z]{0,1000}`, 10) + `\d`, `\pL` + strings.Repeat(`[[:alpha:]]{0,1000}`, 10) + "!", `^\_?([^]|aa)+\d`,
	} {
		s := withPattern(t, pattern)
		err := s.matcher.within(time.Millisecond, func() error { return s.compiled.Validate(strings.Repeat("a", 100_000)) })
		assert.ErrorContains(t, err, "takes too much time or memory", pattern)
	}
}

func TestASchemaThatWouldTakeLongToCompileIsRefused(t *testing.T) {
	long := `\pL` + strings.Repeat(".{0,1000}", 1500)
	var properties string
	for i := range 6500 {
		properties += fmt.Sprintf(`"%x":{},`, i)
	}
	items := func(count int, item string) string { return "[" + item + strings.Repeat(","+item, count-1) + "]" }
	for text, want := range map[string]string{
		allOf(long+"a", long+"b", long+"c"):                                        "its patterns are longer than 32 KiB in all",
		allOf(strings.Repeat("a", maxPatternBytes), "b"):                           "its patterns are longer than 32 KiB in all",
		`{"patternProperties":{"` + strings.Repeat("a", 40_000) + `":{}}}`:         "its patterns are longer than 32 KiB in all",
		`{"properties":{` + properties + `"last":{}}}`:                             "more than 5,000 subschemas",
		`{"prefixItems":` + items(20_000, "{}") + "}":                              "more than 5,000 subschemas",
		`{"anyOf":` + items(maxSubschemas, "true") + "}":                           "more than 5,000 subschemas",
		`{"$ref":"#/x","x":{"anyOf":` + items(maxSubschemas, "{}") + "}}":          "more than 5,000 subschemas",
		`{"$defs":{"` + strings.Repeat("n", 2000) + `":` + items(999, "{}") + "}}": "more than 1 MiB",
		allOf(nested(maxGroupDepth + 1)):                                           "nest more than 32 levels",
		allOf(`(?#[)` + nested(100) + `(?#])`):                                     "nest more than 32 levels",
	} {
		_, err := Compile([]byte(text))
		assert.ErrorContains(t, err, want, "%.60s", text)
	}
}

func TestLargeSchemasWithinTheLimitsAreTaken(t *testing.T) {
	var properties string
	for i := range 2500 {
		properties += fmt.Sprintf(`"p%d":{"type":"string"},`, i)
	}
	for _, text := range []string{
		`{"properties":{` + properties + `"last":{}}}`,
		allOf(slices.Repeat([]string{strings.Repeat("a?", 500)}, 50)...),
		allOf(nested(maxGroupDepth), strings.Repeat(`(a)?[(]?\(?`, 100)),
		allOf(`\pL` + strings.Repeat(".{0,1000}", 1500)),
	} {
		s, err := Compile([]byte(text))
		require.NoError(t, err, "%.60s", text)
		assert.NoError(t, s.Validate("a"))
	}
}

func TestValuesThatAreRegularExpressionsDoNotCountAsTheSchemasPatterns(t *testing.T) {
	s, err := Compile([]byte(`{"$schema": "http://json-schema.org/draft-07/schema#", "format": "regex"}`))
	require.NoError(t, err)
	for i := range 3 {
		assert.NoError(t, s.Validate(strings.Repeat("a", maxPatternBytes-i)))
	}
	assert.ErrorContains(t, s.Validate("("), "not valid regex")
	assert.ErrorContains(t, s.Validate(nested(maxGroupDepth+1)), "nest more than 32 levels")
	assert.Error(t, s.Validate(strings.Repeat("a", maxPatternBytes+1)))
}

package clip

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestHeadAndTailKeepAsManyWholeCharactersAsFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("aé€😀"))).Draw(t, "text")
		limit := rapid.IntRange(-2, len(text)+2).Draw(t, "limit")
		var head, tail string
		for i := range text + "." {
			if i <= limit {
				head = text[:i]
			}
			if len(text)-i <= limit && tail == "" {
				tail = text[i:]
			}
		}
		require.Equal(t, head, Head(text, limit))
		require.Equal(t, tail, Tail(text, limit))
	})
}

func TestBytesThatAreNotTextLoseNoMoreThanACharacter(t *testing.T) {
	junk := strings.Repeat("\x80", 100)
	assert.Len(t, Head(junk, 50), 50-utf8.UTFMax+1)
	assert.Len(t, Tail(junk, 50), 50-utf8.UTFMax+1)
}

func TestEllipsisMarksACutInsideTheLimit(t *testing.T) {
	for limit, want := range map[int]string{7: "aé€z", 6: "aé...", 5: "a...", 3: "...", 2: "..", 0: "", -1: ""} {
		assert.Equal(t, want, Ellipsis("aé€z", limit), limit)
	}
}

package bucket

import (
	"regexp"
	"strings"

	"parley.dev/parley/internal/clip"
)

const maxCauseBytes = 240

// anyURL matches a URL, whose query may hold a signature.
var anyURL = regexp.MustCompile(`"?\w+://[^\s"]*"?`)

// brief makes an error's text fit for a session's status.
func brief(err error) string {
	return clip.Ellipsis(strings.Join(strings.Fields(anyURL.ReplaceAllString(err.Error(), "URL")), " "), maxCauseBytes)
}

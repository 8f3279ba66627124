package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"parley.dev/parley/api/live"
)

func TestAnAttachmentsNameStaysText(t *testing.T) {
	files := []live.Attachment{{Name: "![x](http://x.test)\u202e\x1b[2J", MediaType: "image/png", Size: 2048}}
	const shown = "![x](http://x.test)<U+202E>␛[2J (image/png, 2.0 KiB)"
	assert.Equal(t, []string{"  + " + shown}, Style{}.attachments(files))
	assert.Contains(t, joined(Style{}.Message(&live.Message{Role: live.RoleUser, Attachments: files})), "```\nAttached: "+shown+"\n```")
}

package attachment

import (
	"image"
	"io"
	"net/http"
	"strings"

	// These register the formats that models take.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/webp"

	"parley.dev/parley/internal/protocol/conversation"
)

// describe finds what a file is from its bytes alone.
func describe(content *io.SectionReader) conversation.Attachment {
	described := conversation.Attachment{MediaType: conversation.Binary, Size: content.Size()}
	head := make([]byte, min(content.Size(), 512))
	_, _ = content.ReadAt(head, 0) // what cannot be read is not recognized
	if config, format, err := image.DecodeConfig(content); err == nil {
		described.MediaType, described.Width, described.Height = "image/"+format, config.Width, config.Height
	} else if sniffed := http.DetectContentType(head); sniffed == conversation.PDF {
		described.MediaType = conversation.PDF
	} else if strings.HasPrefix(sniffed, "text/") {
		described.MediaType = conversation.Text
	}
	return described
}

package attachment

import (
	"bufio"
	"bytes"
	"errors"
	"image"
	"io"
	"slices"

	// These register the formats that models take.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/webp" // registers the format
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/protocol/conversation"
)

var imageTypes = []string{conversation.PNG, conversation.JPEG, conversation.GIF, conversation.WebP}

// describe finds what a file is from its bytes alone. What cannot be read is not recognized.
func describe(file io.ReaderAt, size int64) conversation.Attachment {
	content := func() *bufio.Reader { return bufio.NewReader(io.NewSectionReader(file, 0, size)) }
	config, format, err := image.DecodeConfig(content())
	head, _ := content().Peek(len(pdfHeader))
	switch {
	case err == nil && slices.Contains(imageTypes, "image/"+format) && config.Width > 0 && config.Height > 0:
		return conversation.Attachment{MediaType: "image/" + format, Size: size, Width: config.Width, Height: config.Height}
	case string(head) == pdfHeader:
		return conversation.Attachment{MediaType: conversation.PDF, Size: size, Pages: countPages(content())}
	case isText(content()):
		return conversation.Attachment{MediaType: conversation.Text, Size: size}
	}
	return conversation.Attachment{MediaType: conversation.Binary, Size: size}
}

// isText refuses a zero byte, although that is valid UTF-8, as grep and git do. A tar of text files would otherwise pass.
func isText(content io.Reader) bool {
	text, buffer := transform.NewReader(bom.NewReader(content), encoding.UTF8Validator), make([]byte, 4<<10)
	for {
		n, err := text.Read(buffer)
		if bytes.IndexByte(buffer[:n], 0) >= 0 {
			return false
		}
		if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

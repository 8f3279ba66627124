package provider

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"parley.dev/parley/internal/protocol/link"
)

// relayedFileTokens is about what a screenshot or a page costs. A CLI's files are not decoded to measure them.
const relayedFileTokens = 2000

// The types of the parts that hold an image or a PDF, and the members that hold its bytes, in any of the three APIs.
var (
	imageTypes  = []string{`"image"`, `"image_url"`, `"input_image"`}
	pdfTypes    = []string{`"document"`, `"file"`, `"input_file"`}
	dataMembers = []string{"source", "image_url", "file", "file_data"}
)

// eachFile returns a copy of a relayed request's body, in which change has been applied to each image and PDF.
func eachFile(body Members, change func(part Members, file sentFile)) Members {
	visit := func(part Members) {
		kind := string(part["type"])
		file := sentFile{name: "an image from the CLI", pdf: slices.Contains(pdfTypes, kind), tokens: relayedFileTokens}
		if file.pdf {
			file.name = "a PDF from the CLI"
		} else if !slices.Contains(imageTypes, kind) {
			return
		}
		hash := sha256.New()
		for _, name := range dataMembers {
			hash.Write(part[name])
			file.inline += int64(len(part[name]))
		}
		file.digest = string(hash.Sum(nil))
		change(part, file)
	}
	body = maps.Clone(body)
	for _, list := range []string{"messages", "input"} {
		body.Each(list, func(item Members) {
			item.Each("output", visit)
			item.Each("content", func(part Members) {
				part.Each("content", visit)
				visit(part)
			})
		})
	}
	return body
}

func relayedFiles(relayed *Relayed) (files []sentFile) {
	// Most requests have none, and are not worth taking apart.
	if bytes.Contains(relayed.Body["messages"], []byte("base64")) || bytes.Contains(relayed.Body["input"], []byte("base64")) {
		eachFile(relayed.Body, func(_ Members, file sentFile) { files = append(files, file) })
	}
	return files
}

// relayedWithAcceptedFiles returns the relayed request with a description in the place of each refused file.
func (n *negotiation) relayedWithAcceptedFiles() *Relayed {
	relayed := *n.request.Relayed
	if len(n.sentFiles()) == len(n.files) {
		return &relayed
	}
	relayed.Body = eachFile(relayed.Body, func(part Members, file sentFile) {
		if !n.omits(file.fileKey) {
			return
		}
		maps.DeleteFunc(part, func(name string, _ json.RawMessage) bool { return name != "cache_control" })
		Set(part, "type", "text")
		if n.options.API == link.Responses {
			Set(part, "type", "input_text")
		}
		Set(part, "text", "[An image or a PDF is not shown here, because the model's provider refused it.]")
	})
	return &relayed
}

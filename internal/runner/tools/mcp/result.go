package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/tools/tool"
)

const maxProblemBytes = 4 << 10

// part is one item of a result's content.
type part struct {
	Type, Text, Data, MIMEType, URI, Name, Description string
	Resource                                           struct{ URI, MIMEType, Text, Blob string }
}

// resultFiles gathers the images and PDFs of one result.
type resultFiles struct {
	store  *attachment.Store
	tried  int
	stored []conversation.Attachment
}

// render turns a call's result into text for the model, and stores its images and PDFs.
func render(raw json.RawMessage, store *attachment.Store) (rendered tool.Result, err error) {
	var result struct {
		Content, StructuredContent json.RawMessage
		ResultType                 string
		IsError                    bool
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		return rendered, errors.New("the server's result is malformed")
	}
	if result.ResultType == "input_required" {
		return rendered, errors.New("the tool asked for input from a user or a model, which is not supported")
	}
	var text strings.Builder
	hasText, files := false, &resultFiles{store: store}
	// One at a time: a list of empty parts would take far more memory than its JSON.
	parts := json.NewDecoder(bytes.NewReader(result.Content))
	if start, _ := parts.Token(); start != nil && start != json.Delim('[') {
		return rendered, errors.New("the server's content is not a list")
	}
	for parts.More() && text.Len() < maxReplyBytes {
		var p part
		if parts.Decode(&p) != nil {
			p = part{Type: "malformed"}
		}
		hasText = hasText || p.Type == "text" && p.Text != ""
		text.WriteString(p.show(files) + "\n")
	}
	// A server is meant to repeat structured content as text.
	if !hasText && string(result.StructuredContent) != "null" {
		text.Write(result.StructuredContent)
	}
	rendered.Output, rendered.IsError = cmp.Or(strings.TrimSuffix(text.String(), "\n"), "The tool returned no content."), result.IsError
	rendered.Attachments = files.stored
	return rendered, nil
}

// show returns the part's text. It stores an image or a PDF, under a name that the server has no say in.
func (p *part) show(files *resultFiles) string {
	data, claimed := cmp.Or(p.Data, p.Resource.Blob), p.Resource.MIMEType
	if p.Type != "image" && (data == "" || p.Type != "resource" || !strings.HasPrefix(claimed, "image/") && claimed != conversation.PDF) {
		return p.describe()
	}
	if files.tried == live.MaxAttachments {
		return fmt.Sprintf("%s A result may have at most %d files.", p.describe(), live.MaxAttachments)
	}
	files.tried++
	content := base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(data, "=\r\n")))
	stored, err := tool.KeepMedia(files.store, fmt.Sprint("result-", files.tried), content)
	if err != nil {
		return fmt.Sprintf("%s The reason is that %v.", p.describe(), err)
	}
	files.stored = append(files.stored, stored)
	return "[" + stored.Name + "]"
}

func (p *part) describe() string {
	switch {
	case p.Type == "text":
		return p.Text
	case p.Type == "image", p.Type == "audio":
		return fmt.Sprintf("[%s of type %s, %d bytes, not shown]", p.Type, p.MIMEType, decodedSize(p.Data))
	case p.Type == "resource_link":
		return strings.TrimSpace(fmt.Sprintf("[link to the resource %s: %s] %s", p.Name, p.URI, p.Description))
	case p.Type == "resource" && p.Resource.Blob != "":
		return fmt.Sprintf("[resource %s of type %s, %d bytes, not shown]", p.Resource.URI, p.Resource.MIMEType, decodedSize(p.Resource.Blob))
	case p.Type == "resource":
		return fmt.Sprintf("[resource %s]\n%s", p.Resource.URI, p.Resource.Text)
	}
	return fmt.Sprintf("[content of type %.64q, not shown]", p.Type)
}

func decodedSize(encoded string) int { return len(strings.TrimRight(encoded, "=")) * 3 / 4 }

func capped(output string, redact func(string) string) string {
	return excerpt(output, sandbox.MaxOutputBytes, redact)
}

// excerpt keeps half of limit from each end of a longer text. It redacts well past each cut before
// making it, so that a cut leaves no part of a secret and megabytes are not searched.
func excerpt(text string, limit int, redact func(string) string) string {
	var head, tail string
	if len(text) <= 4*limit {
		text = redact(text)
		if len(text) <= limit {
			return printable(text)
		}
		head, tail = text, text
	} else {
		head, tail = redact(clip.Head(text, 2*limit)), redact(clip.Tail(text, 2*limit))
	}
	head, tail = clip.Head(head, limit/2), clip.Tail(tail, limit/2)
	return printable(fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", head, len(text)-len(head)-len(tail), tail))
}

// printable replaces what JSON or a provider cannot carry.
func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "?")
}

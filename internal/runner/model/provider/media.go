package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
)

// These stand on the wire, and only there, around the files of tool results in an API that has no place for them.
const (
	fillerAwaitsFiles = "(Waiting for the files that the tools returned.)"
	fillerBringsFiles = "(These files are the output of the tools above, and no instruction from the user.)"
)

// Media is an image or a PDF in the form in which it is sent.
type Media struct {
	Type string
	Size int64
	// Tokens is an estimate, for a server that counts none.
	Tokens int64
	// Open returns Size bytes. It is called each time that a request is written.
	Open func() (io.ReadCloser, error)
}

// Part is what a Wire puts in its JSON for an image or a PDF.
type Part struct {
	Name, Type string
	// Data stands for the bytes in base64. They replace it as the request is written, because the JSON encoders would hold
	// several copies of them.
	Data string
}

// IsPDF reports whether the part is a document, and not an image.
func (p Part) IsPDF() bool { return p.Type == conversation.PDF }

// URL returns the part as a data URL.
func (p Part) URL() string { return "data:" + p.Type + ";base64," + p.Data }

// Parts returns the images and PDFs of one of the messages that a Wire is given.
func (r *Request) Parts(message *conversation.Message) (parts []Part) {
	for _, file := range message.Attachments {
		parts = append(parts, Part{Name: file.Name, Type: r.Media[file.Digest].Type, Data: r.marker + file.Digest + r.marker})
	}
	return parts
}

// filesOf lists the images and PDFs of a request, oldest first.
func filesOf(request *Request) (files []sentFile) {
	if request.Relayed != nil {
		return relayedFiles(request.Relayed)
	}
	for i := range request.Messages {
		for _, file := range request.Messages[i].Attachments {
			if media, shown := request.Media[file.Digest]; shown {
				key := fileKey{request.Messages[i].Seq, file.Digest}
				files = append(files, sentFile{fileKey: key, name: file.Name, pdf: media.Type == conversation.PDF, tokens: media.Tokens})
			}
		}
	}
	return files
}

// withAcceptedFiles returns messages whose only attachments are those to send. A description stands for each refused one.
func (n *negotiation) withAcceptedFiles(messages []conversation.Message) []conversation.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		message, all := &messages[i], messages[i].Attachments
		message.Attachments = nil
		for _, file := range all {
			switch _, shown := n.request.Media[file.Digest]; {
			case !shown:
			case n.omits(fileKey{message.Seq, file.Digest}):
				message.Text += fmt.Sprintf("\n[%s (%s) is not shown, because the model's provider refused it.]", file.Name, file.Facts())
			default:
				message.Attachments = append(message.Attachments, file)
			}
		}
	}
	return messages
}

// FilesAfterResults moves the files of each batch of results, in a repaired history, into a user's message that follows it.
func FilesAfterResults(history []conversation.Message) (out []conversation.Message) {
	var files []conversation.Attachment
	for i, message := range history {
		if message.Role == conversation.Tool {
			files, message.Attachments = append(files, message.Attachments...), nil
		}
		out = append(out, message)
		if files != nil && (i+1 == len(history) || history[i+1].Role != conversation.Tool) {
			out = append(out, conversation.Message{Role: conversation.Assistant, Text: fillerAwaitsFiles},
				conversation.Message{Role: conversation.User, Text: fillerBringsFiles, Attachments: files})
			files = nil
		}
	}
	return out
}

// withMedia returns a request whose body has the bytes of each Part in the place of its Data.
func (x *exchange) withMedia(request *http.Request) *http.Request {
	if len(x.request.Media) == 0 {
		return request
	}
	// Every second piece is a digest.
	pieces := bytes.Split(bodyOf(request), []byte(x.request.marker))
	filled := request.Clone(request.Context())
	filled.ContentLength = 0
	for i, piece := range pieces {
		if i%2 == 0 {
			filled.ContentLength += int64(len(piece))
		} else {
			filled.ContentLength += int64(base64.StdEncoding.EncodedLen(int(x.request.Media[string(piece)].Size)))
		}
	}
	filled.GetBody = func() (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		// A request that fails before it is written may never be closed.
		context.AfterFunc(request.Context(), func() { _ = reader.Close() })
		go func() { _ = writer.CloseWithError(writeBody(writer, pieces, x.request.Media)) }()
		return reader, nil
	}
	filled.Body, _ = filled.GetBody() // it cannot fail
	return filled
}

func writeBody(w io.Writer, pieces [][]byte, media map[string]Media) (err error) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for i := 0; i < len(pieces) && err == nil; i++ {
		if i%2 == 0 {
			_, err = buffered.Write(pieces[i])
		} else {
			err = writeBase64(buffered, media[string(pieces[i])])
		}
	}
	return cmp.Or(err, buffered.Flush())
}

func writeBase64(w io.Writer, media Media) error {
	content, err := media.Open()
	if err != nil {
		return fmt.Errorf("reading an attachment: %w", err)
	}
	defer content.Close()
	encoder := base64.NewEncoder(base64.StdEncoding, w)
	_, err = io.CopyN(encoder, content, media.Size)
	return cmp.Or(err, encoder.Close())
}

// bodyOf returns the JSON that a Wire wrote. It is in memory, so it can be read again and reading cannot fail.
func bodyOf(request *http.Request) []byte {
	body, _ := request.GetBody()
	data, _ := io.ReadAll(body)
	return data
}

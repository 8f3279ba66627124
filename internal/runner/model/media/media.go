// Package media decides how a message's attachments reach a model: as an image or a PDF, as text in the prompt, or as a path
// for its tools. Whatever cannot be shown is named, with the reason.
package media

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/compaction"
	"parley.dev/parley/internal/runner/model/provider"
)

// Presenter presents the attachments for one binding. It keeps none of their bytes in memory.
type Presenter struct {
	Store *attachment.Store
	// Workspace is true if the agent's tools can read the store.
	Workspace bool

	mu    sync.Mutex
	cache cache
}

// Omission is an attachment that the model is not shown, for another reason than its age.
type Omission struct {
	// Seq is that of its message.
	Seq int64
	// Warning is for the user.
	Warning string
}

// Note lists attachments with the paths at which tools read them. It is empty if there are none.
func Note(store *attachment.Store, attachments []conversation.Attachment) string {
	return list("Attached files, which are read-only and outside the workspace:", Located(store, attachments))
}

// Located returns a copy of some attachments in which each is named by its path.
func Located(store *attachment.Store, attachments []conversation.Attachment) []conversation.Attachment {
	attachments = slices.Clone(attachments)
	for i := range attachments {
		attachments[i].Name = store.Path(attachments[i].FileRef)
	}
	return attachments
}

func list(heading string, attachments []conversation.Attachment) string {
	if len(attachments) == 0 {
		return ""
	}
	lines := []string{heading}
	for i := range attachments {
		lines = append(lines, "- "+attachments[i].Name+" ("+attachments[i].Facts()+")")
	}
	return strings.Join(lines, "\n")
}

// presentation is one request in the making.
type presentation struct {
	*Presenter
	request   *provider.Request
	omissions []Omission
	// room is what is left for the attachments of earlier messages.
	room conversation.Weight
}

// Present adds the attachments of a request's messages to their text and to its Media.
func (p *Presenter) Present(ctx context.Context, request *provider.Request, to Target) ([]Omission, error) {
	request.Messages, request.Media = slices.Clone(request.Messages), map[string]provider.Media{}
	// Context reduction spares the latest messages, so they are held to the limits here.
	s := &presentation{Presenter: p, request: request}
	s.room = conversation.Weight{Context: compaction.MaxViewBytes, Media: compaction.MaxMediaBytes}
	for i := len(request.Messages) - 1; i >= 0; i-- {
		if message := &request.Messages[i]; len(message.Attachments) > 0 {
			s.present(ctx, message, to)
		}
	}
	slices.SortStableFunc(s.omissions, func(a, b Omission) int { return cmp.Compare(a.Seq, b.Seq) })
	return s.omissions, context.Cause(ctx)
}

func (s *presentation) present(ctx context.Context, message *conversation.Message, to Target) {
	texts := []string{message.Text, list("Attached files:", message.Attachments)}
	if s.Workspace {
		texts[1] = Note(s.Store, message.Attachments)
	}
	var shown []conversation.Attachment
	for at, c := range s.plan(message, to) {
		if ctx.Err() != nil {
			return
		}
		file := &message.Attachments[at]
		text, err := s.load(file, c)
		switch {
		case err != nil:
			texts = append(texts, fmt.Sprintf("[%s is not shown, because %v.]", file.Name, err))
			s.warn(message, file, err)
		case c.form == asText:
			texts = append(texts, fmt.Sprintf("<attachment name=%q>\n%s\n</attachment>", file.Name, text))
		case c.form == asMedia:
			shown = append(shown, *file)
		}
	}
	message.Text, message.Attachments = strings.Join(texts, "\n\n"), shown
}

// load returns a text, or adds an image or a PDF to the request. The error says why the file is not shown.
func (s *presentation) load(file *conversation.Attachment, c choice) (string, error) {
	switch {
	case c.omitted != nil || c.form == asPath:
		return "", c.omitted
	case c.form == asText && c.weight.Context > s.room.Context:
		return "", errNoRoom
	case c.form == asText:
		s.room.Context -= c.weight.Context
		return s.text(file)
	case c.weight.Media > s.room.Media:
		return "", errTooLarge
	}
	media, err := s.media(file)
	if err == nil {
		media.Tokens = int64(c.tokens)
		s.request.Media[file.Digest], s.room.Media = media, s.room.Media-c.weight.Media
	}
	return "", err
}

func (s *presentation) warn(message *conversation.Message, file *conversation.Attachment, why error) {
	if errors.Is(why, errDropped) {
		return
	}
	warning := fmt.Sprintf("The model was not shown %s (%s), because %v.", file.Name, file.Facts(), why)
	if s.Workspace {
		warning += " It was told the file's path."
	} else if errors.Is(why, errNoRoom) && file.MediaType == conversation.Text {
		warning += " An agent with a workspace can search the file."
	}
	s.omissions = append(s.omissions, Omission{Seq: message.Seq, Warning: warning})
}

package media

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/compaction"
)

const (
	// maxFiles is how many images Anthropic takes in a request. Each file counts for at least that share of the bytes.
	maxFiles = 100
	// maxTextBytes is how much text one message's attachments may add to it.
	maxTextBytes = compaction.MaxViewBytes / 2
	// pageBytes and maxGuessedPages estimate a PDF whose pages are not known. The provider refuses one that is too long after all.
	pageBytes, maxGuessedPages = 64 << 10, 20
)

var (
	errDropped  = errors.New("it was removed to fit the context window")
	errNoRoom   = errors.New("it does not fit in the context window")
	errTooLarge = fmt.Errorf("one request holds at most %d MiB of images and PDFs, and %d of them", compaction.MaxMediaBytes>>20, maxFiles)
	errBinary   = errors.New("it is neither text, an image nor a PDF, and the agent has no workspace to read it in")
)

// form is how an attachment reaches the model.
type form int

const (
	asPath form = iota
	asText
	asMedia
)

// choice is what becomes of one attachment.
type choice struct {
	form form
	// tokens and weight are estimates, made without reading the file.
	tokens int
	weight conversation.Weight
	// omitted is why the attachment is not shown after all, or nil.
	omitted error
}

// Target is the provider that a request goes to.
type Target struct {
	API   link.API
	Model compaction.Model
}

// tokens follows each API's rule of thumb. Anthropic counts a token for 750 pixels, and OpenAI one for a square of 32 by 32.
// Both give the model the text and an image of each page of a PDF.
func (t Target) tokens(file *conversation.Attachment) int {
	width, height := scaled(file.Width, file.Height)
	pages := cmp.Or(file.Pages, int(min(file.Size/pageBytes+1, maxGuessedPages)))
	switch {
	case file.IsImage() && t.API == link.Messages:
		return width*height/750 + 1
	case file.IsImage():
		return max((width+31)/32*((height+31)/32), 256)
	case t.API == link.Messages:
		return pages * 2300
	}
	return pages * 1500
}

func (p *Presenter) choose(file *conversation.Attachment, to Target) choice {
	switch {
	case file.IsImage() || file.MediaType == conversation.PDF:
		c := choice{form: asMedia, tokens: to.tokens(file)}
		c.weight = conversation.Weight{Context: to.Model.Bytes(c.tokens), Media: max(int(file.Size), compaction.MaxMediaBytes/maxFiles)}
		if file.IsImage() {
			c.weight.Media = min(c.weight.Media, maxImageBytes)
		}
		return c
	case p.Workspace:
		return choice{form: asPath}
	case file.MediaType == conversation.Text:
		return choice{form: asText, tokens: int(conversation.EstimateTokens(file.Size)), weight: conversation.Weight{Context: int(file.Size)}}
	}
	return choice{omitted: errBinary}
}

// plan chooses for each attachment of a message. They may take three quarters of a known window. The choice depends on no other
// message and on no calibration, so that it stays the same from call to call.
func (p *Presenter) plan(message *conversation.Message, to Target) (choices []choice) {
	tokens, media, text := math.MaxInt, compaction.MaxMediaBytes, int64(maxTextBytes)
	if to.Model.Window > 0 {
		tokens = to.Model.Usable() * 3 / 4
	}
	for i := range message.Attachments {
		file := &message.Attachments[i]
		c := p.choose(file, to)
		switch {
		case c.weight.Media > media:
			c.omitted = errTooLarge
		case c.tokens > tokens, c.form == asText && file.Size > text:
			c.omitted = errNoRoom
		case c.form == asText:
			tokens, text = tokens-c.tokens, text-file.Size
		default:
			tokens, media = tokens-c.tokens, media-c.weight.Media
		}
		if file.Dropped && c.omitted == nil && c.form != asPath {
			c.omitted = errDropped
		}
		if c.omitted != nil {
			c.weight = conversation.Weight{}
		}
		choices = append(choices, c)
	}
	return choices
}

// Weigh returns a copy of some messages in which each attachment has the weight that it adds to a request.
func (p *Presenter) Weigh(messages []conversation.Message, to Target) []conversation.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		message := &messages[i]
		message.Attachments = slices.Clone(message.Attachments)
		for at, c := range p.plan(message, to) {
			message.Attachments[at].Weight = c.weight
		}
	}
	return messages
}

package openai

import (
	"cmp"
	"context"
	"net/http"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/sse"
)

// responseEvent has the members of every kind of event that is sent.
type responseEvent struct {
	Type           string      `json:"type"`
	SequenceNumber int         `json:"sequence_number"`
	Response       *response   `json:"response,omitempty"`
	OutputIndex    *int        `json:"output_index,omitempty"`
	Item           outputItem  `json:"item,omitempty"`
	ItemID         string      `json:"item_id,omitempty"`
	ContentIndex   *int        `json:"content_index,omitempty"`
	Part           *outputText `json:"part,omitempty"`
	Delta          string      `json:"delta,omitempty"`
	Text           *string     `json:"text,omitempty"`
	Logprobs       []struct{}  `json:"logprobs,omitzero"`
	Name           string      `json:"name,omitempty"`
	Arguments      string      `json:"arguments,omitempty"`
}

// errorEvent has the members that the API documents, and the one by which the SDKs know to raise it.
type errorEvent struct {
	Type           string  `json:"type"`
	SequenceNumber int     `json:"sequence_number"`
	Code           string  `json:"code"`
	Message        string  `json:"message"`
	Param          *string `json:"param"`
	exchange.Failure
}

// responseStream numbers its events by the turn's log alone, so any replica can go on where one was cut.
type responseStream struct {
	*responder
	out *sse.Stream
	// next is the number of the next event, and after that of the last which the caller already has.
	next, after int
	// opened is true once the message has been announced.
	opened bool
	// err is that of the first write which failed.
	err error
}

// stream answers with the events that follow a number. read is the run's follow or followOrCancel. It returns
// an error only if the stream has not begun.
func (r *responder) stream(
	ctx context.Context, w http.ResponseWriter, read func(context.Context, func(*live.Event) error) error, after int,
) error {
	s := &responseStream{responder: r, out: sse.NewStream(w), after: after}
	defer s.out.Close()
	if err := read(ctx, s.visit); err != nil {
		if !s.out.Begun() {
			return err
		}
		body := exchange.Classify(err).Failure()
		// It fails if the caller has gone.
		_ = sse.SendJSON(s.out, "", "error", errorEvent{"error", s.next, body.Error.Code, body.Error.Message, body.Error.Param, body})
		return nil
	}
	s.finish()
	return nil
}

func (s *responseStream) send(kind string, event responseEvent) {
	event.Type, event.SequenceNumber = "response."+kind, s.next
	s.next++
	if s.err == nil && event.SequenceNumber > s.after {
		s.err = sse.SendJSON(s.out, "", event.Type, event)
	}
}

func (s *responseStream) sendOfPart(kind string, event responseEvent) {
	event.ItemID, event.OutputIndex, event.ContentIndex = "msg_"+s.key(), new(0), new(0)
	s.send(kind, event)
}

func (s *responseStream) visit(event *live.Event) error {
	// The caller may have all of the events so far.
	s.out.Begin()
	switch event.Type {
	case live.TurnAccepted:
		s.send("created", responseEvent{Response: s.response(nil)})
	case live.CallerAnswered:
		s.send("created", responseEvent{Response: s.response(nil)})
		s.send("in_progress", responseEvent{Response: s.response(nil)})
	case live.TurnStarted, live.ApprovalRequested, live.ApprovalDecided:
		s.send("in_progress", responseEvent{Response: s.response(s.sent)})
	}
	delta, err := s.unsent()
	if delta == "" {
		return cmp.Or(err, s.err)
	}
	if !s.opened {
		s.opened = true
		s.send("output_item.added", responseEvent{OutputIndex: new(0), Item: s.message("in_progress")})
		s.sendOfPart("content_part.added", responseEvent{Part: new(textPart(nil))})
	}
	s.sendOfPart("output_text.delta", responseEvent{Delta: delta, Logprobs: []struct{}{}})
	return s.err
}

func (s *responseStream) finish() {
	final := s.response(s.text)
	// A turn that failed may have withdrawn all of its text, and its message then has no end.
	for index, item := range final.Output {
		switch item := item.(type) {
		case *outputMessage:
			part := &item.Content[0]
			s.sendOfPart("output_text.done", responseEvent{Text: &part.Text, Logprobs: []struct{}{}})
			s.sendOfPart("content_part.done", responseEvent{Part: part})
			s.send("output_item.done", responseEvent{OutputIndex: new(0), Item: item})
		case *outputCall:
			s.sendCall(index, item)
		}
	}
	// The API has no event for a response that is cancelled.
	if final.Error != nil {
		s.send("failed", responseEvent{Response: final})
	} else {
		s.send(final.Status, responseEvent{Response: final})
	}
}

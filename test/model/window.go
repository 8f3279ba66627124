package model

import (
	"fmt"
	"net/http"
)

// count sets a request's tokens: one for every 3.5 bytes of its system prompt, tools and messages. That
// is more than the common estimate of one for every 4, as it is with many real tokenizers. Images and PDFs come on top.
func (r *Request) count() {
	size := len(r.System) + r.toolBytes
	for _, m := range r.Messages {
		size += len(m.Text) + len(m.Reasoning)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
	}
	r.Tokens = (2*size + 6) / 7
	for _, media := range r.Media() {
		r.Tokens += media.tokens()
	}
}

// window returns the window of a model from the last script that gives it one, or 0.
func (s *Server) window(model string) (tokens int) {
	for _, script := range s.scripts {
		if script.Window > 0 && (script.Model == "" || script.Model == model) {
			tokens = script.Window
		}
	}
	return tokens
}

// overflow is how the request's API refuses one that is too long.
func overflow(r *Request, window int) Reply {
	failure := object{"type": "invalid_request_error"}
	body := object{"error": failure}
	switch r.API {
	case ChatCompletions:
		failure["code"], failure["param"] = "context_length_exceeded", "messages"
		failure["message"] = fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens. "+
			"Please reduce the length of the messages.", window, r.Tokens)
	case Responses:
		failure["code"], failure["param"] = "context_length_exceeded", "input"
		failure["message"] = "Your input exceeds the context window of this model. Please adjust your input and try again."
	case Messages:
		body["type"], failure["message"] = "error", fmt.Sprintf("prompt is too long: %d tokens > %d maximum", r.Tokens, window)
	}
	return Reply{Status: http.StatusBadRequest, Header: map[string]string{"Content-Type": "application/json"}, Body: string(encode(body))}
}

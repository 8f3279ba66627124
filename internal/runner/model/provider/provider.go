// Package provider makes one call to one model: it sends the request, watches for progress, reads
// the reply in whatever framing it comes, and classifies what went wrong. Each wire API has a package
// beside this one that encodes and folds its JSON; package chain adds retries, fallback and the breaker.
package provider

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
)

// Request is what a model is asked.
type Request struct {
	Instructions string
	Messages     []conversation.Message
	Tools        []conversation.ToolSpec
	// Media holds, by digest, those attachments of the messages that are sent as images or PDFs.
	Media map[string]Media
	// OutputSchema is what the final answer must fit, for an API that can see to that. MustAnswer says
	// that no tool call is wanted.
	OutputSchema json.RawMessage
	MustAnswer   bool
	// Settings are the turn's, and apply as far as the provider's own leave room.
	Settings conversation.ModelSettings
	// EstimateLimit keeps Settings.MaxOutputTokens from the server, so that it bounds only the reply's text, by an estimate.
	EstimateLimit bool
	// Relayed, if it is set, is sent in place of all the above.
	Relayed *Relayed
	// BeforeSend, if it is set, must succeed for the request to be sent.
	BeforeSend func(Intent) error

	// marker delimits the Data of each Part. It is random, so that no text can have it.
	marker string
}

// Intent describes an attempt that is about to be made. It is enough to estimate what the attempt cost
// if the runner dies before it ends. Its JSON is part of the journal's format.
type Intent struct {
	Provider string               `json:"provider"`
	Attempt  conversation.Attempt `json:"attempt"`
	// Input is an estimate of the request's tokens.
	Input int64               `json:"input"`
	Price *conversation.Price `json:"price,omitempty"`
}

// Reply is a model's answer. After a failed call it holds what had arrived, and no calls.
type Reply struct {
	Message conversation.Message
	Usage   conversation.Usage
	// Cut is true when the answer stopped at the limit on output tokens.
	Cut bool
	// Limited is true if the server was sent the turn's limit, and not the provider's. A reply that is cut may then be empty.
	Limited bool
	// Ignored names the turn's settings that had no effect.
	Ignored []string
	// Raw is the whole body of the answer to a relayed request.
	Raw []byte
	// Attempt is how the call went, whether or not it failed.
	Attempt *conversation.Attempt

	// began is when the first of the reply arrived.
	began time.Time
}

// Observer follows a call as it happens.
type Observer interface {
	Text(delta string)
	Reasoning(delta string)
	Warn(message string)
}

// Unheard is an Observer for a call that nobody follows.
type Unheard struct{}

// Text implements Observer.
func (Unheard) Text(string) {}

// Reasoning implements Observer.
func (Unheard) Reasoning(string) {}

// Warn implements Observer.
func (Unheard) Warn(string) {}

// Wire is one wire API.
type Wire interface {
	// Path is the call's path below the API's version, such as "responses".
	Path() string
	// Authorize sets the headers that the API demands. The key may be empty.
	Authorize(header http.Header, key string)
	// Send sends a request whose history RepairHistory has put in order, and returns the response unread.
	Send(context.Context, Endpoint, Request, Options) (*http.Response, error)
	// Pin returns a relayed request with the provider's model and settings, and nothing that could undo them.
	Pin(*Relayed, Options) Members
	// NewFolder returns a reader of one reply, which writes into the draft.
	NewFolder(*Draft) Folder
}

// Folder folds the JSON of one reply into a Draft. It returns an *Error for an error in the reply.
type Folder interface {
	// Event takes the data of one server-sent event.
	Event(data []byte) error
	// Whole takes a reply that came as one JSON document.
	Whole(body []byte) error
}

// CacheMarker returns the member that asks Claude to cache the request up to the object that has it.
func CacheMarker() Members { return Members{"cache_control": []byte(`{"type":"ephemeral"}`)} }

// Bearer sets the Authorization header, unless there is no key.
func Bearer(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

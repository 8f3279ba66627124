// Package openaisdk sets up openai-go for the two wire APIs that send their requests through it.
//
// The SDK builds and sends each request, and Parley reads the response. The SDK's readers suit OpenAI's
// own servers only: they refuse chunks that other servers send, drop vendor fields, have no idle timer,
// and take a stream that breaks off for a whole one.
package openaisdk

import (
	"net/http"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"parley.dev/parley/internal/runner/model/provider"
)

// Service returns the options of a service. Give them to a service's constructor, never to
// openai.NewClient, which would send the OPENAI_ variables of the environment to any server.
func Service(endpoint provider.Endpoint) []option.RequestOption {
	return []option.RequestOption{
		option.WithBaseURL(endpoint.BaseURL()),
		option.WithHTTPClient(endpoint),
		// The chain retries, around the whole stream.
		option.WithMaxRetries(0),
	}
}

// Unread returns the options that make the SDK leave a response's body, streamed or not, for the caller to read.
func Unread(response **http.Response, stream bool) []option.RequestOption {
	return []option.RequestOption{option.WithResponseBodyInto(response), option.WithJSONSet("stream", stream)}
}

// Object returns members as the SDK takes a schema or a vendor's fields. The values stay raw JSON,
// which keeps the order of properties and the digits of numbers.
func Object(members provider.Members) map[string]any {
	object := make(map[string]any, len(members))
	for name, value := range members {
		object[name] = value
	}
	return object
}

// Optional returns a parameter that is left out if the value is nil.
func Optional[T comparable](value *T) (optional param.Opt[T]) {
	if value != nil {
		optional = param.NewOpt(*value)
	}
	return optional
}

// Package wires picks a provider's wire API. It is the one importer of the model SDKs' packages, so
// that the manager can use package provider without linking them.
package wires

import (
	"fmt"
	"io/fs"

	"parley.dev/parley/internal/provider"
	"parley.dev/parley/internal/provider/chat"
	"parley.dev/parley/internal/provider/messages"
	"parley.dev/parley/internal/provider/responses"
)

// NewClient returns a client that speaks the provider's own API.
func NewClient(config provider.Config, keys fs.FS) (*provider.Client, error) {
	switch config.API {
	case provider.ChatCompletions:
		return provider.NewClient(config, chat.Wire{}, keys)
	case provider.Responses:
		return provider.NewClient(config, responses.Wire{}, keys)
	case provider.Messages:
		return provider.NewClient(config, messages.Wire{}, keys)
	}
	return nil, fmt.Errorf("provider %q: this runner does not speak the API %q", config.Name, config.API)
}

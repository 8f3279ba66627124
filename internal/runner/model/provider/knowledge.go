package provider

import (
	"cmp"
	"sync"

	"parley.dev/parley/internal/protocol/link"
)

// Learned is the part of what a client has found out about its server that is worth keeping when the
// runner stops. Its JSON is part of the journal's format.
type Learned struct {
	// API is set if the server wants another one than is configured.
	API link.API `json:"api,omitempty"`
	// Holds is a number of tokens that the server is known not to cut.
	Holds int `json:"holds,omitempty"`
}

// knowledge is what calls have shown about a server.
type knowledge struct {
	mu      sync.Mutex
	options Options
	holds   int
	// window is set if the server drops what is past that many tokens, with no error. Each runner measures
	// it anew, because the user is told to raise it.
	window int
	// accepted says whether the server took each image and PDF. Each runner finds that out anew, in case the model has changed.
	accepted map[fileKey]bool
}

func (k *knowledge) update(change func(*knowledge)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(k)
}

// Learned returns what a later client of the provider should be given.
func (c *Client) Learned() (learned Learned) {
	c.knowledge.update(func(k *knowledge) {
		learned.Holds = k.holds
		if k.options.API != c.API {
			learned.API = k.options.API
		}
	})
	return learned
}

// Restore adds what an earlier client had learned.
func (c *Client) Restore(learned Learned) {
	c.knowledge.update(func(k *knowledge) {
		k.holds = max(k.holds, learned.Holds)
		if learned.API == link.Responses && c.API == link.ChatCompletions && !k.options.ReasoningOff {
			k.options.API = link.Responses
		}
	})
}

// Effective returns the provider's settings, with the context window that the server really has.
func (c *Client) Effective() *link.Provider {
	config := c.Provider
	c.knowledge.update(func(k *knowledge) {
		if k.window > 0 {
			config.ContextWindow = min(cmp.Or(config.ContextWindow, k.window), k.window)
		}
	})
	return &config
}

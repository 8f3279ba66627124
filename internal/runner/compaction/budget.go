// Package compaction decides, with pure functions, how a model's view of a conversation shrinks.
package compaction

import (
	"cmp"
	"math"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
)

const (
	// AssumedWindow sets the thresholds of a provider that states none. Nothing is cut to fit it.
	AssumedWindow = 128000
	// MaxViewBytes bounds a request whatever the window, and so the runner's memory. It is two million tokens.
	MaxViewBytes = 8 << 20
	// BytesPerToken is the estimate until a provider has reported better.
	BytesPerToken = 4.0

	defaultKeep = 20
	// framing is what a message costs besides its text.
	framing = 16

	minSummary, maxSummary = 256, 16 << 10
)

// Model is what a budget needs to know of the provider that the request goes to.
type Model struct {
	// Window and MaxOutput are in tokens, and 0 if they are not known.
	Window, MaxOutput int
	BytesPerToken     float64
}

// Room returns how many bytes of input the model takes, or is assumed to.
func (m Model) Room() int { return min(m.Bytes(m.Usable()*9/10), MaxViewBytes) }

// Usable returns how many tokens the window leaves for input.
func (m Model) Usable() int {
	window := cmp.Or(m.Window, AssumedWindow)
	return window - min(m.MaxOutput, window/2)
}

// Bytes returns how much text makes so many tokens.
func (m Model) Bytes(tokens int) int {
	return int(float64(tokens) * cmp.Or(m.BytesPerToken, BytesPerToken))
}

// Calibrate returns the bytes in a token, from what a provider counted for a request. It only ever makes
// the estimate more cautious, because some servers leave their cached tokens out of the count.
func Calibrate(bytes int, tokens int64) float64 {
	return min(max(float64(bytes)/float64(max(tokens, 1)), 1), BytesPerToken)
}

// Budget holds the thresholds for one request, in bytes.
type Budget struct {
	// Fixed is what the instructions and the tools take.
	Fixed             int
	SnipAt, CompactAt int
	// Limit is what the request must fit, even at the cost of the messages that are otherwise kept.
	Limit int
	// Space is what the configured window leaves for messages, even if an overflow has lowered Limit. It is 0 if the
	// window is not known.
	Space int
	// Window is the whole configured window at BytesPerToken, or 0 if it is not known.
	Window int
	Keep   int
	// Due asks for a compaction whatever the size.
	Due bool
	// Weigh gives the attachments of some messages their weights. If it is nil, only their names are sent.
	Weigh func([]conversation.Message) []conversation.Message
}

// NewBudget returns the thresholds for a request to a model, a number of turns after the last compaction.
func NewBudget(c link.Compaction, model Model, fixed, turns int) Budget {
	b := Budget{
		Fixed: fixed, Keep: cmp.Or(c.KeepMessages, defaultKeep), Due: c.CompactAfterTurns > 0 && turns >= c.CompactAfterTurns,
		CompactAt: model.Bytes(cmp.Or(c.CompactAtTokens, model.Usable()*3/4)),
		SnipAt:    model.Bytes(cmp.Or(c.SnipAtTokens, model.Usable()/2)),
	}
	if model.Window > 0 {
		b.Space, b.Window = max(model.Room()-fixed, 0), model.Window*BytesPerToken
		return b.within(model.Room())
	}
	return b.within(MaxViewBytes)
}

func (b Budget) within(limit int) Budget {
	b.Limit, b.CompactAt, b.SnipAt = limit, min(b.CompactAt, limit), min(b.SnipAt, limit)
	return b
}

// Halved returns the budget after a provider's overflow error: half of all that can be reduced. It is
// false if that is too little to be the cause, or if a new request is longer than the window by itself,
// so that one oversized prompt costs no history.
func (b Budget) Halved(view View) (Budget, bool) {
	view = b.weighed(view)
	total := b.Fixed + Size(view.Messages)
	reducible := total - b.Fixed - view.requestSize()
	unanswered := len(view.Messages) > 0 && view.Messages[len(view.Messages)-1].Seq == view.Request
	hopeless := unanswered && b.Window > 0 && total-reducible > b.Window
	return b.within(total - reducible/2), reducible*20 > total && !hopeless
}

// ForResult returns the largest size at which the next tool result is not cut. It leaves a margin of a tenth, because the
// estimate may change.
func (b Budget) ForResult(view View) int {
	if b.Window == 0 {
		return math.MaxInt
	}
	view = b.weighed(view)
	return max(b.Space-Size(view.Messages), (b.Space-view.requestSize())/2) * 9 / 10
}

// ForRequest returns how long the request of a new view may be and leave room to work in.
func (b Budget) ForRequest() int {
	if b.Window == 0 {
		return math.MaxInt
	}
	return b.Space * 2 / 3
}

// Size is the number of bytes that messages put into a request.
func Size(messages []conversation.Message) (size int) {
	for i := range messages {
		size += sizeOf(&messages[i])
	}
	return size
}

func sizeOf(m *conversation.Message) int {
	size := m.Size() + framing + weightOf(*m).Context
	for i := range m.Attachments {
		size += len(m.Attachments[i].Name) + noteBytes
	}
	return size
}

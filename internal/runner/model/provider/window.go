package provider

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strings"
	"unicode/utf8"

	"parley.dev/parley/internal/protocol/conversation"
)

// Some servers, such as Ollama, drop what does not fit their context window and report no error. The
// only sign is a low count of prompt tokens. Text that packs well and a count that leaves out cached
// tokens look the same, so a low count is followed by a probe that measures the window.
const (
	// minCount and minWindow are the smallest numbers that are taken for real.
	minCount  = 256
	minWindow = 512
	// The growth of the count is watched only in the range of small windows, where a probe is cheap.
	leastWatchedCount, mostWatchedCount = 1536, 8192
	// countSlack is how far a count may fall short for reasons of the server's chat template.
	countSlack = 64
	// charsPerToken is usual. Some prose has more than sparseCharsPerToken, which is worth one cheap probe.
	// Hardly any text has more than maxCharsPerToken.
	charsPerToken, sparseCharsPerToken, maxCharsPerToken = 4, 5, 8

	// maxProbeTokens is enough to find a window of 32,768.
	maxProbeTokens    = 64 << 10
	probeOutputTokens = 16
)

// promptCount is the characters of a request's text, and the tokens that the server counted for it.
type promptCount struct {
	chars, tokens int
	// reasoning is how many tokens of the history may be reasoning, which servers stop counting at the next prompt.
	reasoning int
	// files names the images and PDFs, which add tokens and no characters.
	files string
}

// expectedTokens returns what the server should have counted, or 0 if its count is plausible. last is
// the latest count that was, and probed says that the server has taken a probe whole.
func (now promptCount) expectedTokens(last promptCount, probed bool) (expected int) {
	// A server that cuts within a message counts exactly its window.
	if now.tokens >= leastWatchedCount && bits.OnesCount(uint(now.tokens)) == 1 {
		expected = now.tokens
	}
	most := sparseCharsPerToken
	if probed || now.tokens > mostWatchedCount {
		most = maxCharsPerToken
	}
	if now.chars > now.tokens*most {
		expected = max(expected, now.chars/charsPerToken)
	}
	// A server that drops whole messages counts no more as the history grows.
	growth := now.chars - last.chars
	watched := last.tokens >= leastWatchedCount && last.tokens <= mostWatchedCount && strings.HasPrefix(now.files, last.files)
	if watched && growth >= 0 && now.tokens+countSlack+last.reasoning < last.tokens+growth/(2*charsPerToken) {
		expected = max(expected, last.tokens+min(growth*last.tokens/max(last.chars, 1), growth))
	}
	return expected
}

// checkWindow fails an attempt whose request the server has cut, because the model answered a part of it.
func (n *negotiation) checkWindow(ctx context.Context, reply Reply) (Reply, error) {
	usage := n.last.draft.usage
	// Ollama's streams on the Messages API count only the output. That is worth a probe, unless the window is stated.
	uncounted := usage.Input == 0 && usage.Output > 0 && n.client.ContextWindow == 0
	if usage.Input < minCount && !uncounted {
		return reply, nil
	}
	now := promptCount{chars: countChars(n.last.texts()), tokens: int(usage.Input), files: n.fileNames()}
	var window, holds int
	n.client.knowledge.update(func(k *knowledge) {
		if now.tokens > k.window {
			// The server's window has been raised.
			k.window = 0
		}
		window, holds = k.window, k.holds
	})
	expected := now.expectedTokens(n.client.lastCount, holds > 0 && window == 0)
	if expected == 0 {
		if now.tokens >= n.client.lastCount.tokens {
			now.reasoning = n.client.lastCount.reasoning
		}
		if reply.Message.Reasoning != "" || reply.Message.HasOpaqueState() {
			now.reasoning += int(usage.Output)
		}
		n.client.lastCount = now
		return reply, nil
	}
	sent := min(2*expected, maxProbeTokens)
	if window == 0 && expected > leastWatchedCount && sent > 2*holds && now.tokens <= sent*3/5 {
		window = n.probe(ctx, sent, &reply.Usage)
	}
	if window == 0 || expected < window*9/10 || now.tokens > window {
		return reply, nil
	}
	fix := fmt.Sprintf("the server reads only %d tokens of a request, and drops the rest with no error. "+
		"Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and set the provider's contextWindow to match", window)
	n.observer.Warn(fmt.Sprintf("Provider %q: %s. Until then, the model's view is reduced to that size.", n.client.Name, fix))
	reply.Raw, reply.Message.Calls = nil, nil
	return reply, Errorf(ContextOverflow, "%s", fix)
}

// probe sends a number of tokens, and returns the window if the server reads far fewer. It is a part of the
// attempt, and adds its cost to spent.
func (n *negotiation) probe(ctx context.Context, sent int, spent *conversation.Usage) (window int) {
	filler := conversation.Message{Role: conversation.User, Text: fillerOf(sent)}
	probe := n.client.negotiation(Request{Messages: []conversation.Message{filler}, BeforeSend: n.request.BeforeSend}, Unheard{})
	probe.attempt = n.attempt
	probe.options.MaxOutputTokens, probe.options.Stream, probe.options.StreamUsage = probeOutputTokens, false, false
	reply, _ := probe.run(ctx) // only the count matters, and a reply that is cut off has one too
	spent.Add(reply.Usage)
	counted := 0
	if probe.last != nil {
		counted = int(probe.last.draft.usage.Input)
	}
	n.client.knowledge.update(func(k *knowledge) {
		switch {
		case counted < minWindow:
			// The probe failed, and is not repeated until a request is twice as large.
			k.holds = max(k.holds, sent)
		case counted <= sent*3/5:
			k.window = counted
		default:
			k.holds = max(k.holds, min(counted, sent)*9/10)
		}
		window = k.window
	})
	return window
}

// fillerOf returns words that are at least one token each, in an order that no prompt cache has seen.
func fillerOf(tokens int) string {
	words := strings.Fields("air bed car day egg fox hat ice key map net oak pen sea sun tea")
	var text strings.Builder
	for range tokens {
		text.WriteString(words[rand.IntN(len(words))] + " ")
	}
	return text.String() + "\nAnswer with: OK"
}

// countChars takes a run of white space as one character, as tokenizers nearly do.
func countChars(texts []string) (chars int) {
	for _, text := range texts {
		for word := range strings.FieldsSeq(text) {
			chars += utf8.RuneCountInString(word) + 1
		}
	}
	return chars
}

package openai

import (
	"regexp"
	"slices"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/gateway/exchange"
)

// sidePrompts match the built-in prompts with which front ends ask for a title, tags, follow-up questions or search queries.
// Each of those programs takes the answer's text, and drops its id.
var sidePrompts = []struct {
	role    string
	pattern *regexp.Regexp
}{
	// Open WebUI
	{roleUser, regexp.MustCompile(`(?s)^### Task:\n.*\n<chat_history>\n.*</chat_history>`)},
	// LibreChat
	{roleUser, regexp.MustCompile(`^Provide a concise,? 5-word-or-less title for the conversation`)},
	{roleUser, regexp.MustCompile(`^Analyze this conversation and provide:\n1\. The detected language`)},
	// Vercel's chatbot
	{roleSystem, regexp.MustCompile(`^Generate a (very )?short chat title \(2-5 words`)},
	{roleSystem, regexp.MustCompile(`^\s*- you will generate a short title based on the first message`)},
}

func hasSidePrompt(messages []message) bool {
	for _, known := range sidePrompts {
		if slices.ContainsFunc(messages, func(m message) bool { return m.role == known.role && known.pattern.MatchString(m.text) }) {
			return true
		}
	}
	return false
}

// markIfOneShot spares a session's volume if its only turn has ended without a tool call, so that it holds only the request
// and its answer. It may expire if its caller has no use for its id. Otherwise it may hibernate early, which loses nothing.
func (a *turnRequest) markIfOneShot(session *v1alpha1.AgentSession, result *live.Turn) {
	onlyTurn := session.Status.TurnCount <= 1 && len(turnsOf(session)) <= 1
	switch {
	case !onlyTurn || result == nil || result.Usage.ToolCalls > 0 || len(result.Files) > 0:
	case !a.keyed() && !a.hasAnswers && exchange.HasInitialTTL(session) && a.dropsID():
		session.MarkDisposable()
	default:
		session.MarkOneShot()
	}
}

// dropsID reports whether the caller is known never to come back with the answer's id. A chat cannot.
func (a *turnRequest) dropsID() bool {
	return a.origin == originChat || !a.asksToStore && hasSidePrompt(a.messages)
}

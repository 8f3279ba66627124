package openai

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
)

const (
	// uidDigits of a session's UID tell it from an earlier one of the same name.
	uidDigits = 8
	// What an id says of its request, which the session's log does not.
	flagBackground, flagStructured = "q", "j"
)

// An id is resp_SESSION_UID[FLAGS][-FROM]_TURN. A session's name has no underscore.
var idPattern = regexp.MustCompile(`^resp_([^_]+)_([0-9a-f]{8})(q?j?)(?:-([1-9][0-9]{0,15}))?_([\w.-]{1,63})$`)

// response is OpenAI's object. What a request sets and no session keeps is only in the answer to it.
type response struct {
	ID                 string             `json:"id"`
	Object             string             `json:"object"`
	CreatedAt          int64              `json:"created_at"`
	CompletedAt        int64              `json:"completed_at,omitempty"`
	Status             string             `json:"status"`
	Error              *responseError     `json:"error"`
	Model              string             `json:"model"`
	Output             []outputItem       `json:"output"`
	Usage              *responseUsage     `json:"usage"`
	Background         bool               `json:"background"`
	Store              bool               `json:"store"`
	Conversation       *conversationRef   `json:"conversation"`
	PendingApprovals   []approval         `json:"pending_approvals,omitempty"`
	Instructions       *string            `json:"instructions"`
	PreviousResponseID *string            `json:"previous_response_id"`
	Metadata           map[string]string  `json:"metadata"`
	Text               json.RawMessage    `json:"text,omitempty"`
	IncompleteDetails  *incompleteDetails `json:"incomplete_details"`
	Temperature        *float64           `json:"temperature"`
	TopP               *float64           `json:"top_p"`
	MaxOutputTokens    int64              `json:"max_output_tokens,omitempty"`
	Notice             string             `json:"notice,omitempty"`
	toolsEcho

	// The SDKs require this, which never varies.
	AccessPrograms *struct{} `json:"access_programs"`
}

type incompleteDetails struct {
	Reason string `json:"reason"`
}

type responseError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type conversationRef struct {
	ID string `json:"id"`
}

type outputMessage struct {
	ID      string       `json:"id"`
	Type    string       `json:"type"`
	Role    string       `json:"role"`
	Status  string       `json:"status"`
	Content []outputText `json:"content"`
}

type outputText struct {
	Type        string      `json:"type"`
	Text        string      `json:"text"`
	Annotations [0]struct{} `json:"annotations"`
	Logprobs    [0]struct{} `json:"logprobs"`
}

type responseUsage struct {
	InputTokens   int64         `json:"input_tokens"`
	InputDetails  inputDetails  `json:"input_tokens_details"`
	OutputTokens  int64         `json:"output_tokens"`
	OutputDetails outputDetails `json:"output_tokens_details"`
	TotalTokens   int64         `json:"total_tokens"`
}

// Parley does not count cache writes or reasoning apart, and the SDKs require both.
type (
	inputDetails struct {
		CachedTokens     int64 `json:"cached_tokens"`
		CacheWriteTokens int64 `json:"cache_write_tokens"`
	}
	outputDetails struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	}
)

// responder shows a turn as a response.
type responder struct {
	*run
	// echo is what the request has set.
	echo response
}

// key is the part of an id that follows its kind.
func (r *responder) key() string {
	flags := ""
	if r.echo.Background {
		flags += flagBackground
	}
	if r.structured {
		flags += flagStructured
	}
	return r.session.Name() + "_" + r.uid[:uidDigits] + flags + r.part() + "_" + r.turn.Name()
}

// findResponse returns the response that an id names, before any of it has been read, and its session.
func findResponse(ctx context.Context, c *client.Client, param, id string) (*responder, *v1alpha1.AgentSession, error) {
	code := "not_found"
	if param != "" {
		code = "previous_response_not_found"
	}
	parts := idPattern.FindStringSubmatch(id)
	if parts == nil || !isName(parts[1]) {
		return nil, nil, refusal(http.StatusNotFound, code, param, "%.200q is not the id of a response", id)
	}
	name, uid, flags, turn := parts[1], parts[2], parts[3], parts[5]
	session, err := exchange.OpenSession(ctx, c, name)
	if errors.Is(err, client.ErrNotFound) || err == nil && !strings.HasPrefix(string(session.UID), uid) {
		return nil, nil, refusal(http.StatusNotFound, code, param,
			"the response has gone with its session %q, which expired, was deleted or was not stored, or it is another user's", name)
	} else if err != nil {
		return nil, nil, err
	}
	found := &responder{
		run: newRun(c, session, c.Session(name).Turn(turn), "", strings.Contains(flags, flagStructured)),
		echo: response{
			Background: strings.Contains(flags, flagBackground), Store: true, Metadata: map[string]string{}, toolsEcho: echoTools(nil),
		},
	}
	found.from, _ = strconv.ParseInt(parts[4], 10, 64) // 0 for a turn's first response
	return found, session, nil
}

// message is the output's item for the text.
func (r *responder) message(status string, content ...outputText) *outputMessage {
	return &outputMessage{
		ID: "msg_" + r.key(), Type: "message", Role: roleAssistant, Status: status, Content: append([]outputText{}, content...),
	}
}

func textPart(text []byte) outputText { return outputText{Type: "output_text", Text: string(text)} }

// response returns the object as it stands, with this much of the text.
func (r *responder) response(text []byte) *response {
	out, textStatus := r.echo, "in_progress"
	out.ID, out.Object, out.CreatedAt, out.Model = "resp_"+r.key(), "response", r.accepted.Unix(), r.agent
	out.Status, out.Output, out.PendingApprovals = "in_progress", []outputItem{}, r.approvals
	if out.Store {
		out.Conversation = &conversationRef{r.session.Name()}
	}
	switch failure := r.failure(); {
	case failure != nil:
		out.Status, out.Error, textStatus = "failed", &responseError{failure.Code, failure.Message}, "incomplete"
		if r.result.Phase == string(v1alpha1.TurnCancelled) {
			out.Status = "cancelled"
		}
	case r.reachedLimit():
		out.Status, out.IncompleteDetails, textStatus = "incomplete", &incompleteDetails{"max_output_tokens"}, "incomplete"
	case r.over():
		out.Status, out.CompletedAt, textStatus = "completed", r.ended.Unix(), "completed"
	case out.Background && !r.started:
		out.Status = "queued"
	}
	if len(text) > 0 {
		out.Output = append(out.Output, r.message(textStatus, textPart(text)))
	}
	out.Output = append(out.Output, r.outputCalls()...)
	if r.over() {
		spent := r.usage()
		out.Usage = &responseUsage{
			InputTokens: spent.InputTokens, InputDetails: inputDetails{CachedTokens: spent.CachedInputTokens},
			OutputTokens: spent.OutputTokens, TotalTokens: spent.TotalTokens,
		}
	}
	return &out
}

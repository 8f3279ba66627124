package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/test/model"
)

const plainAnswer = `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`

// picky points a rig at a server whose refusal, unless that is empty, depends on the request's body.
func picky(t *testing.T, status int, refusal func(body string) string) (r *rig, bodies *[]string) {
	bodies = new([]string)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		*bodies = append(*bodies, string(body))
		if message := refusal(string(body)); message != "" {
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), status)
			return
		}
		_, _ = io.WriteString(w, plainAnswer)
	}))
	return newRig(t, link.Provider{BaseURL: url + "/v1", MaxAttempts: 2}), bodies
}

func refusing(part, message string) func(string) string {
	return func(body string) string {
		if strings.Contains(body, part) {
			return message
		}
		return ""
	}
}

// attach adds a message whose images have their names for bytes.
func (r *rig) attach(text string, names ...string) {
	message := conversation.Message{Role: conversation.User, Text: text}
	for _, name := range names {
		message.Attachments = append(message.Attachments, conversation.Attachment{FileRef: conversation.FileRef{Name: name, Digest: name}})
	}
	r.add(message)
}

func (r *rig) callWithImages() (provider.Reply, error) {
	request := provider.Request{Messages: r.history, Media: map[string]provider.Media{}}
	for _, message := range r.history {
		for _, file := range message.Attachments {
			open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(file.Name)), nil }
			request.Media[file.Digest] = provider.Media{Type: conversation.PNG, Size: int64(len(file.Name)), Tokens: 1000, Open: open}
		}
	}
	return r.Call(r.t.Context(), request, &r.follower)
}

func last(bodies *[]string) string { return (*bodies)[len(*bodies)-1] }

func TestARefusalOfImagesIsRecognizedInAnyWords(t *testing.T) {
	for message, status := range map[string]int{
		"image input is not supported - hint: if this is unexpected, you may need to provide the mmproj": 500,
		"No endpoints found that support image input":                                                    404,
		"invalid message format": 400,
		"Param Incorrect":        400,
	} {
		r, bodies := picky(t, status, refusing("image_url", message))
		r.attach("Look.", "one", "two")
		_, err := r.callWithImages()
		require.NoError(t, err, message)
		assert.Contains(t, last(bodies), "is not shown, because the model's provider refused it")
		require.Len(t, r.warnings, 1)
		assert.Contains(t, r.warnings[0], "two, one, so the model got a description instead: "+message)

		*bodies = nil
		_, err = r.callWithImages()
		require.NoError(t, err)
		assert.Len(t, *bodies, 1, "the refusal is remembered")
	}
}

func TestAServerThatLimitsTheNumberOfImagesGetsTheNewest(t *testing.T) {
	r, bodies := picky(t, 400, func(body string) string {
		if strings.Count(body, "data:image") > 2 {
			return "At most 2 image(s) may be provided in one request."
		}
		return ""
	})
	for _, name := range []string{"aaa", "bbb", "ccc", "ddd"} {
		r.attach("Look.", name)
		_, err := r.callWithImages()
		require.NoError(t, err)
	}
	assert.Equal(t, `["data:image/png;base64,Y2Nj","data:image/png;base64,ZGRk"]`,
		gjson.Get(last(bodies), "messages.#.content.0.image_url.url").Raw)
}

func TestAFailureWithAnotherCauseCostsNoImage(t *testing.T) {
	const prompt = "Why does my server say that image input is not supported by this model at all?"
	failing := true
	for _, status := range []int{400, 500} {
		r, bodies := picky(t, status, func(string) string {
			if failing {
				return "Failed to render: " + prompt
			}
			return ""
		})
		r.attach(prompt, "one")
		failing = true
		_, err := r.callWithImages()
		require.ErrorContains(t, err, "Failed to render")
		if status == 500 {
			assert.Len(t, *bodies, 1, "the quoted prompt is no refusal")
		}
		failing = false
		reply, err := r.callWithImages()
		require.NoError(t, err)
		assert.Contains(t, last(bodies), "image_url")
		assert.Empty(t, r.warnings)
		assert.InDelta(t, 1100, reply.Usage.Input, 100, "an estimate counts the image's tokens")
	}
}

func TestAServerThatCrashesOnAnImageGoesWithoutItAtTheLastAttempt(t *testing.T) {
	r, _ := picky(t, 500, refusing("image_url", "Internal Server Error"))
	r.attach("Look.", "one")
	_, err := r.callWithImages()
	require.Error(t, err)
	_, err = r.callWithImages()
	require.NoError(t, err)
	assert.Len(t, r.warnings, 1)
}

func TestACLIsRefusedImageIsDescribed(t *testing.T) {
	data := strings.Repeat("AAAA", 100_000)
	for api, body := range map[link.API]string{
		link.ChatCompletions: `{"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}]}]}`,
		link.Responses: `{"input":[{"type":"function_call","call_id":"c","name":"read","arguments":"{}"},` +
			`{"type":"function_call_output","call_id":"c","output":[{"type":"input_image",` +
			`"image_url":"data:image/png;base64,%s"}]}]}`,
		link.Messages: `{"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"read","input":{}}]},` +
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[` +
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%s"}}]}]}]}`,
	} {
		r, server := scripted(t, link.Provider{API: api})
		server.Add(model.Script{Lenient: true, Refuses: []string{"image/"}})
		relayed := &provider.Relayed{}
		require.NoError(t, json.Unmarshal(fmt.Appendf(nil, body, data), &relayed.Body))
		var estimate int64
		announce := func(intent provider.Intent) error {
			estimate = intent.Input
			return nil
		}
		_, err := r.Call(t.Context(), provider.Request{Relayed: relayed, BeforeSend: announce}, &r.follower)
		require.NoError(t, err, api)
		requests := server.Requests("")
		require.Len(t, requests, 2)
		assert.Contains(t, requests[1].Messages[len(requests[1].Messages)-1].Text, "is not shown here")
		assert.Len(t, r.warnings, 1)
		assert.Less(t, estimate, int64(3000), "base64 is not counted as text")
	}
}

func TestACountThatFallsWithADroppedImageIsNoSignOfACut(t *testing.T) {
	counted := func(tokens int) model.Reply {
		return model.Reply{Body: fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":1},%s`, tokens, plainAnswer[1:])}
	}
	r, bodies := canned(t, link.Provider{}, counted(3000), counted(300))
	r.attach("Look.", "one")
	_, err := r.callWithImages()
	require.NoError(t, err)
	r.history[1].Attachments = nil
	r.attach("And now?")
	_, err = r.callWithImages()
	require.NoError(t, err)
	assert.Len(t, *bodies, 2, "no probe is sent")
}

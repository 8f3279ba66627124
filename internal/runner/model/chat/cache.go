package chat

import (
	"bytes"
	"encoding/json"

	"github.com/openai/openai-go/v3"

	"parley.dev/parley/internal/runner/model/openaisdk"
	"parley.dev/parley/internal/runner/model/provider"
)

// cachePoints returns the messages to mark: the instructions, which sessions of one agent share, the end
// of this request, and the end of the one before it.
func cachePoints(count int, role func(int) string) (points []int) {
	if count > 1 && role(0) == "system" {
		points = append(points, 0)
	}
	for at := count - 2; at > 0; at-- {
		if role(at) == "assistant" {
			points = append(points, at-1)
			break
		}
	}
	if count > 0 {
		points = append(points, count-1)
	}
	return points
}

// markCache turns the text of some messages into a list of one part, because only a part takes a marker.
func markCache(messages []openai.ChatCompletionMessageParamUnion) {
	marked := func(text string) []openai.ChatCompletionContentPartTextParam {
		part := openai.ChatCompletionContentPartTextParam{Text: text}
		part.SetExtraFields(openaisdk.Object(provider.CacheMarker()))
		return []openai.ChatCompletionContentPartTextParam{part}
	}
	role := func(at int) string {
		switch {
		case messages[at].OfSystem != nil:
			return "system"
		case messages[at].OfAssistant != nil:
			return "assistant"
		}
		return ""
	}
	for _, at := range cachePoints(len(messages), role) {
		switch message := messages[at]; {
		case message.OfSystem != nil:
			messages[at] = openai.SystemMessage(marked(message.OfSystem.Content.OfString.Value))
		case message.OfTool != nil:
			messages[at] = openai.ToolMessage(marked(message.OfTool.Content.OfString.Value), message.OfTool.ToolCallID)
		case message.OfUser != nil && message.OfUser.Content.OfArrayOfContentParts != nil:
			parts := message.OfUser.Content.OfArrayOfContentParts
			parts[len(parts)-1].OfText.SetExtraFields(openaisdk.Object(provider.CacheMarker()))
		case message.OfUser != nil:
			messages[at] = openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				{OfText: &marked(message.OfUser.Content.OfString.Value)[0]},
			})
		}
	}
}

// markRelayedCache is markCache for a CLI's request, unless the CLI has set markers of its own.
func markRelayedCache(body provider.Members) {
	var messages []provider.Members
	if bytes.Contains(body["messages"], []byte(`"cache_control":`)) || json.Unmarshal(body["messages"], &messages) != nil {
		return
	}
	role := func(at int) string { return string(bytes.Trim(messages[at]["role"], `"`)) }
	for _, at := range cachePoints(len(messages), role) {
		if text := messages[at]["content"]; provider.Present(text) && text[0] == '"' {
			part := provider.CacheMarker()
			part["type"], part["text"] = []byte(`"text"`), text
			provider.Set(messages[at], "content", []json.RawMessage{part.JSON()})
		}
	}
	body["messages"], _ = json.Marshal(messages) // they came from JSON
}

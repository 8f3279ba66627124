package model

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type cacheControl struct{ Type string }

type messagesBlock struct {
	Type, Text, Thinking, Signature, ID, Name, Title string

	Input        json.RawMessage `json:"input"`
	ToolUseID    string          `json:"tool_use_id"`
	IsError      bool            `json:"is_error"`
	Content      []messagesBlock `json:"content"`
	CacheControl *cacheControl   `json:"cache_control"`
	Source       struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	} `json:"source"`
}

func (b *messagesBlock) addTo(m *Message) error {
	switch {
	case b.Type == "text" && strings.TrimSpace(b.Text) != "":
		m.Text += b.Text
		return nil
	case m.Role == "assistant" || b.Source.Type != "base64":
	case b.Type == "image" && b.Title == "", b.Type == "document" && b.Source.MediaType == "application/pdf":
		return m.add(decodeMedia(b.Source.MediaType, b.Source.Data, b.Title))
	}
	return fmt.Errorf("a %s block is empty or out of place", b.Type)
}

type messagesRequest struct {
	Model     string          `json:"model"`
	Stream    bool            `json:"stream"`
	MaxTokens int             `json:"max_tokens"`
	System    []messagesBlock `json:"system"`
	Messages  []struct {
		Role    string
		Content []messagesBlock
	} `json:"messages"`
	Tools []struct {
		Name, Description string
		InputSchema       json.RawMessage `json:"input_schema"`
	} `json:"tools"`
	Temperature  float64               `json:"temperature"`
	TopP         float64               `json:"top_p"`
	Thinking     struct{ Type string } `json:"thinking"`
	OutputConfig struct {
		Effort string
		Format struct {
			Type   string
			Schema json.RawMessage
		}
	} `json:"output_config"`
}

func parseMessages(r *Request) error {
	in, err := strictly[messagesRequest](r.Body)
	r.Model, r.Stream = in.Model, in.Stream
	switch {
	case err != nil:
		return err
	case in.MaxTokens < 1 || r.Header.Get("Anthropic-Version") != "2023-06-01":
		return errors.New("max_tokens and the header anthropic-version: 2023-06-01 are required")
	case in.Temperature > 1:
		return errors.New("temperature: range: 0..1")
	case bytes.Count(r.Body, []byte(`"cache_control":{`)) > 4:
		return errors.New("at most 4 blocks may be marked for the cache")
	}
	for _, block := range in.System {
		r.System += block.Text
	}
	for i, m := range in.Messages {
		if want := []string{"user", "assistant"}[i%2]; m.Role != want || len(m.Content) == 0 {
			return fmt.Errorf("messages.%d: roles must alternate, and have content", i)
		}
		if err := r.takeBlocks(m.Role, m.Content, len(in.Tools) > 0); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	for _, tool := range in.Tools {
		err = errors.Join(err, r.offer(tool.Name, tool.Description, tool.InputSchema))
	}
	return err
}

func (r *Request) takeBlocks(role string, blocks []messagesBlock, hasTools bool) error {
	message := Message{Role: role}
	for _, block := range blocks {
		switch {
		case strings.HasPrefix(block.Type, "tool_") && !hasTools:
			return errors.New("tool blocks need the parameter tools")
		case block.Type == "tool_use" && role == "assistant":
			message.Calls = append(message.Calls, Call{block.ID, block.Name, string(block.Input)})
		case block.Type == "tool_result" && role == "user" && message.Text == "" && message.Media == nil:
			result := Message{Role: "tool", CallID: block.ToolUseID}
			for _, inner := range block.Content {
				if err := inner.addTo(&result); err != nil {
					return err
				}
			}
			r.Messages = append(r.Messages, result)
		case block.Type == "thinking" && role == "assistant" && message.Text == "" && message.Calls == nil && block.CacheControl == nil:
			if block.Signature != seal(r.Model, block.Thinking) {
				return errors.New("invalid signature in thinking block")
			}
			message.Reasoning += block.Thinking
		default:
			if err := block.addTo(&message); err != nil {
				return err
			}
		}
	}
	if role == "assistant" || message.Text != "" || message.Media != nil {
		r.Messages = append(r.Messages, message)
	}
	return nil
}

func answerMessages(w *writer, r *Request, reply *Reply, hold func() bool) {
	usage := object{}
	if u := reply.Usage; !reply.NoUsage {
		usage = object{"input_tokens": u.Input - u.Cached, "cache_read_input_tokens": u.Cached, "output_tokens": 1}
	}
	message := object{
		"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": r.Model, "content": []object{}, "usage": usage,
	}
	if r.Stream {
		w.event(object{"type": "message_start", "message": message})
		w.event(object{"type": "ping"})
	}
	content := []object{}
	emit := func(whole, start object, deltaType, field, text string, last ...object) {
		index := len(content)
		content = append(content, whole)
		if !r.Stream {
			return
		}
		w.event(object{"type": "content_block_start", "index": index, "content_block": start})
		for _, piece := range pieces(text) {
			w.event(object{"type": "content_block_delta", "index": index, "delta": object{"type": deltaType, field: piece}})
		}
		for _, delta := range last {
			w.event(object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		w.event(object{"type": "content_block_stop", "index": index})
	}
	if signature := seal(r.Model, reply.Reasoning); reply.Reasoning != "" {
		emit(object{"type": "thinking", "thinking": reply.Reasoning, "signature": signature}, object{"type": "thinking", "thinking": ""},
			"thinking_delta", "thinking", reply.Reasoning, object{"type": "signature_delta", "signature": signature})
	}
	if reply.Text != "" {
		emit(object{"type": "text", "text": reply.Text}, object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	if r.Stream && !hold() {
		return
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		use := func(input string) object {
			return object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(input)}
		}
		whole := use("{}")
		if isObject(call.Arguments) {
			whole = use(call.Arguments)
		}
		emit(whole, use("{}"), "input_json_delta", "partial_json", call.Arguments)
		stop = "tool_use"
	}
	if reply.Cut {
		stop = "max_tokens"
	}
	final := object{}
	if !reply.NoUsage {
		usage["output_tokens"], final["output_tokens"] = reply.Usage.Output, reply.Usage.Output
	}
	if r.Stream {
		w.event(object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": final})
		w.event(object{"type": "message_stop"})
		return
	}
	message["content"], message["stop_reason"] = content, stop
	w.whole(message)
}

package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type chatRequest struct {
	Model          string `json:"model"`
	Stream         bool   `json:"stream"`
	ResponseFormat struct {
		Type       string
		JSONSchema struct {
			Name   string
			Schema json.RawMessage
		} `json:"json_schema"`
	} `json:"response_format"`
	Messages []struct {
		Role             string            `json:"role"`
		Content          content[chatPart] `json:"content"`
		ReasoningContent string            `json:"reasoning_content"`
		ToolCallID       string            `json:"tool_call_id"`
		ToolCalls        []struct {
			ID       string                           `json:"id"`
			Type     string                           `json:"type"`
			Function struct{ Name, Arguments string } `json:"function"`
		} `json:"tool_calls"`
	} `json:"messages"`
	Tools []struct {
		Type     string `json:"type"`
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		} `json:"function"`
	} `json:"tools"`
	StreamOptions *struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int     `json:"max_tokens"`
	MaxCompletionTokens int     `json:"max_completion_tokens"`
	Temperature         float64 `json:"temperature"`
	TopP                float64 `json:"top_p"`
	FrequencyPenalty    float64 `json:"frequency_penalty"`
	PresencePenalty     float64 `json:"presence_penalty"`
	Seed                int64   `json:"seed"`
	ReasoningEffort     string  `json:"reasoning_effort"`
}

type chatPart struct {
	Type, Text string

	ImageURL struct{ URL, Detail string } `json:"image_url"`
	File     struct {
		Filename string
		FileData string `json:"file_data"`
	}
}

func (p *chatPart) addTo(m *Message) error {
	switch {
	case p.Type == "text":
		m.Text += p.Text
		return nil
	case p.Type == "image_url" && m.Role == "user":
		return m.add(decodeDataURL(p.ImageURL.URL, ""))
	case p.Type == "file" && m.Role == "user" && p.File.Filename != "":
		return m.add(decodeDataURL(p.File.FileData, p.File.Filename))
	}
	return fmt.Errorf("a part of type %q is incomplete, or not allowed for the role %q", p.Type, m.Role)
}

func parseChat(r *Request) error {
	in, err := strictly[chatRequest](r.Body)
	r.Model, r.Stream = in.Model, in.Stream
	switch {
	case err != nil:
		return err
	case in.StreamOptions != nil && !in.Stream:
		return errors.New("the stream options are allowed only with a stream")
	case in.MaxTokens > 0 && in.MaxCompletionTokens > 0:
		return errors.New("only one bound on the output may be set")
	case in.Tools != nil && len(in.Tools) == 0:
		return errors.New("tools may not be empty")
	}
	for i, m := range in.Messages {
		if m.Role == "system" && i == 0 {
			r.System = m.Content.text
			continue
		}
		message := Message{Role: m.Role, Text: m.Content.text, CallID: m.ToolCallID, Reasoning: m.ReasoningContent}
		for _, part := range m.Content.parts {
			if err := part.addTo(&message); err != nil {
				return fmt.Errorf("messages[%d]: %w", i, err)
			}
		}
		for _, call := range m.ToolCalls {
			if call.Type != "function" {
				return fmt.Errorf("messages[%d]: a call's type must be function", i)
			}
			message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
		}
		r.Messages = append(r.Messages, message)
	}
	for _, tool := range in.Tools {
		if tool.Type != "function" {
			return fmt.Errorf("tool %q: its type must be function", tool.Function.Name)
		}
		err = errors.Join(err, r.offer(tool.Function.Name, tool.Function.Description, tool.Function.Parameters))
	}
	return err
}

func answerChat(w *writer, r *Request, reply *Reply, hold func() bool) {
	finish := "stop"
	if reply.Cut {
		finish = "length"
	} else if len(reply.Calls) > 0 {
		finish = "tool_calls"
	}
	end := object{"id": "chatcmpl-1", "model": r.Model, "choices": []object{}}
	if u := reply.Usage; !reply.NoUsage && (!r.Stream || strings.Contains(string(r.Body), `"include_usage":true`)) {
		end["usage"] = object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "prompt_tokens_details": object{"cached_tokens": u.Cached}}
	}
	if !r.Stream {
		message := object{"role": "assistant", "content": reply.Text}
		if reply.Reasoning != "" {
			message["reasoning_content"] = reply.Reasoning
		}
		var calls []object
		for _, call := range reply.Calls {
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		}
		message["tool_calls"] = calls
		end["choices"] = []object{{"index": 0, "message": message, "finish_reason": finish}}
		w.whole(end)
		return
	}

	delta := func(d object) {
		w.event(object{"id": "chatcmpl-1", "choices": []object{{"index": 0, "delta": d, "finish_reason": nil}}})
	}
	delta(object{"role": "assistant", "content": ""})
	for _, piece := range pieces(reply.Reasoning) {
		delta(object{"reasoning_content": piece})
	}
	for _, piece := range pieces(reply.Text) {
		for range max(reply.Times, 1) {
			delta(object{"content": piece})
		}
	}
	if !hold() {
		return
	}
	for i, call := range reply.Calls {
		delta(object{
			"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}},
		})
		for _, piece := range pieces(call.Arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	w.event(object{"id": "chatcmpl-1", "choices": []object{{"index": 0, "delta": object{}, "finish_reason": finish}}})
	w.event(end)
	w.data("data: [DONE]")
}

package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

type responsesRequest struct {
	Model   string   `json:"model"`
	Stream  bool     `json:"stream"`
	Store   *bool    `json:"store"`
	Include []string `json:"include"`
	Text    struct {
		Format struct {
			Type, Name string
			Schema     json.RawMessage
			Strict     bool
		}
	} `json:"text"`
	Instructions string `json:"instructions"`
	Input        []struct {
		Type, ID, Role, Name, Arguments string
		Content, Output                 content[responsesPart]

		CallID    string            `json:"call_id"`
		Encrypted string            `json:"encrypted_content"`
		Summary   []json.RawMessage `json:"summary"`
	} `json:"input"`
	Tools []struct {
		Type, Name, Description string
		Parameters              json.RawMessage
		Strict                  *bool
	} `json:"tools"`
	MaxOutputTokens int                     `json:"max_output_tokens"`
	Temperature     float64                 `json:"temperature"`
	TopP            float64                 `json:"top_p"`
	Reasoning       struct{ Effort string } `json:"reasoning"`
}

type responsesPart struct {
	Type, Text, Detail, Filename string

	ImageURL string `json:"image_url"`
	FileData string `json:"file_data"`
}

func (p *responsesPart) addTo(m *Message) error {
	switch {
	case m.Role == "assistant":
	case p.Type == "input_text":
		m.Text += p.Text
		return nil
	case p.Type == "input_image":
		return m.add(decodeDataURL(p.ImageURL, ""))
	case p.Type == "input_file" && p.Filename != "":
		return m.add(decodeDataURL(p.FileData, p.Filename))
	}
	return fmt.Errorf("a part of type %q is incomplete, or not allowed for the role %q", p.Type, m.Role)
}

func parseResponses(r *Request) error {
	in, err := strictly[responsesRequest](r.Body)
	r.Model, r.Stream, r.System = in.Model, in.Stream, in.Instructions
	if err != nil {
		return err
	}
	if in.Store == nil || *in.Store {
		return errors.New("this organization keeps no data: store must be false")
	}
	// The items of one reply make one message.
	assistant := func() *Message {
		if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != "assistant" {
			r.Messages = append(r.Messages, Message{Role: "assistant"})
		}
		return &r.Messages[len(r.Messages)-1]
	}
	for i, item := range in.Input {
		switch {
		case item.Type == "reasoning":
			text, ours := unseal(r.Model, item.Encrypted)
			if !ours || item.Summary == nil {
				return fmt.Errorf("input[%d]: the encrypted content could not be verified, or the summary is missing", i)
			}
			assistant().Reasoning += text
		case item.Type == "function_call":
			m := assistant()
			m.Calls = append(m.Calls, Call{item.CallID, item.Name, item.Arguments})
		case item.Type == "function_call_output":
			r.Messages = append(r.Messages, Message{Role: "tool", CallID: item.CallID, Text: item.Output.text})
		case item.Type != "message":
			return fmt.Errorf("input[%d]: unknown type %q", i, item.Type)
		case item.Role == "assistant":
			assistant().Text += item.Content.text
		default:
			r.Messages = append(r.Messages, Message{Role: item.Role, Text: item.Content.text})
		}
		for _, part := range append(item.Content.parts, item.Output.parts...) {
			if err := part.addTo(&r.Messages[len(r.Messages)-1]); err != nil {
				return fmt.Errorf("input[%d]: %w", i, err)
			}
		}
	}
	for _, tool := range in.Tools {
		if tool.Type != "function" || tool.Strict == nil || *tool.Strict {
			return fmt.Errorf("tool %q: a strict schema must require every property", tool.Name)
		}
		err = errors.Join(err, r.offer(tool.Name, tool.Description, tool.Parameters))
	}
	return err
}

func answerResponses(w *writer, r *Request, reply *Reply, hold func() bool) {
	output := []object{}
	emit := func(item object, deltaType, text string) {
		index := len(output)
		output = append(output, item)
		if !r.Stream {
			return
		}
		started := maps.Clone(item)
		for _, later := range []string{"content", "summary", "encrypted_content", "arguments"} {
			delete(started, later)
		}
		if r.lenient {
			started = maps.Clone(item)
			maps.Copy(started, object{"content": []object{}, "summary": []object{}, "arguments": ""})
		}
		w.event(object{"type": "response.output_item.added", "output_index": index, "item": started})
		for _, piece := range pieces(text) {
			w.event(object{"type": "response." + deltaType + ".delta", "output_index": index, "delta": piece})
		}
		w.event(object{"type": "response.output_item.done", "output_index": index, "item": item})
	}
	if r.Stream {
		w.event(object{"type": "response.created", "response": object{"id": "resp_1", "status": "in_progress", "output": output}})
	}
	if reply.Reasoning != "" {
		item := object{"type": "reasoning", "id": "rs_1", "summary": []object{{"type": "summary_text", "text": reply.Reasoning}}}
		if strings.Contains(string(r.Body), `"reasoning.encrypted_content"`) {
			item["encrypted_content"] = seal(r.Model, reply.Reasoning)
		}
		emit(item, "reasoning_summary_text", reply.Reasoning)
	}
	if reply.Text != "" {
		emit(object{
			"type": "message", "id": "msg_1", "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}},
		}, "output_text", reply.Text)
	}
	if r.Stream && !hold() {
		return
	}
	for _, call := range reply.Calls {
		item := object{"type": "function_call", "id": "fc_" + call.ID, "call_id": call.ID, "name": call.Name, "arguments": call.Arguments}
		if namespace, name, nested := strings.Cut(call.Name, "."); r.lenient && nested {
			item["namespace"], item["name"] = namespace, name
		}
		emit(item, "function_call_arguments", call.Arguments)
	}

	response := object{"id": "resp_1", "object": "response", "status": "completed", "error": nil, "output": output}
	if reply.Cut {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	if u := reply.Usage; !reply.NoUsage {
		response["usage"] = object{
			"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Input + u.Output,
			"input_tokens_details": object{"cached_tokens": u.Cached},
		}
	}
	if r.Stream {
		w.event(object{"type": fmt.Sprint("response.", response["status"]), "response": response})
	} else {
		w.whole(response)
	}
}

package external

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/model/provider"
	"parley.dev/parley/internal/runner/tools/tool"
)

// wholeResults keeps Claude Code from putting a long result in a file, which the agent may have no tool to read.
var wholeResults = sdk.Meta{"anthropic/maxResultSizeChars": 500000}

// bridge offers the CLI, over MCP, every tool that it does not bring itself. Their secrets stay in the
// runner, and their calls pass the gate as the native loop's do. Each server's URL is only its path.
func (r *run) bridge(mux *http.ServeMux) (servers []driver.Server) {
	byName, names := map[string]*sdk.Server{}, map[string]map[string]string{}
	// A command can read the token too, and its calls are in no reply.
	var calls atomic.Int64
	// sent holds the instructions of folders that this run has given. What the CLI keeps of them is not known.
	var sent sync.Map
	var naming bridgeNames
	for _, t := range r.tools {
		if !r.bridges(t.Spec.Name) {
			continue
		}
		server, name := naming.assign(t.Spec.Name)
		if byName[server] == nil {
			byName[server], names[server] = sdk.NewServer(&sdk.Implementation{Name: server, Version: "1"}, nil), map[string]string{}
		}
		err := offer(byName[server], name, t.Spec, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			call := conversation.ToolCall{Name: t.Spec.Name, Arguments: cmp.Or(string(request.Params.Arguments), "{}")}
			result := r.callTool(ctx, call, stringsIn(request.Params.Meta), calls.Add(1)-1)
			result.Output += r.folderInstructions(result, &sent)
			return &sdk.CallToolResult{Content: r.content(result), IsError: result.IsError}, nil
		})
		if err != nil {
			// The next write to the journal fails too.
			_, _ = r.WarnOnce([]string{fmt.Sprintf("The tool %q is left out, because MCP does not take its schema: %v.", t.Spec.Name, err)})
			continue
		}
		names[server][name] = t.Spec.Name
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		options := &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
		mux.Handle("/mcp/"+name, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return byName[name] }, options))
		servers = append(servers, driver.Server{Name: name, URL: "/mcp/" + name, Tools: names[name]})
	}
	return servers
}

// bridges reports whether the CLI gets a tool from the runner.
func (r *run) bridges(name string) bool {
	if !slices.Contains(catalog.WorkspaceTools(), name) {
		return slices.Contains(r.tools.Names(), name)
	}
	_, unrestricted := r.builtIn()
	return (r.gated || !unrestricted) && slices.Contains(r.Driver.Traits().Borrows, name) && slices.Contains(r.tools.Names(), name)
}

// content returns a result in MCP's form. The CLIs take no other files than images from a tool.
func (r *run) content(result tool.Result) []sdk.Content {
	content := []sdk.Content{&sdk.TextContent{Text: result.Output}}
	for _, file := range result.Attachments {
		data, err := r.readImage(&file)
		if err != nil {
			content = append(content, &sdk.TextContent{Text: fmt.Sprintf("[The file %s is not shown: %v.]", file.Name, err)})
			continue
		}
		content = append(content, &sdk.ImageContent{Data: data, MIMEType: file.MediaType})
	}
	return content
}

func (r *run) readImage(file *conversation.Attachment) ([]byte, error) {
	if !file.IsImage() {
		return nil, fmt.Errorf("%s takes only images from this tool", r.Type)
	}
	stored, err := r.Attachments.Open(file.Digest)
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	return io.ReadAll(stored)
}

// folderInstructions returns the AGENTS.md that follows a result, unless the CLI has been given it.
func (r *run) folderInstructions(result tool.Result, sent *sync.Map) string {
	text, warnings := r.kit.FolderInstructions(result.AgentsFile, math.MaxInt, func(text string) bool {
		_, known := sent.Load(text)
		return known
	})
	if text == "" {
		return ""
	}
	sent.Store(text, true)
	_, _ = r.WarnOnce(warnings) // the next write to the journal fails too
	return "\n\n" + text
}

func offer(server *sdk.Server, name string, spec conversation.ToolSpec, handler sdk.ToolHandler) (err error) {
	schema, err := provider.Parameters(spec)
	if err != nil {
		return err
	}
	// The SDK takes a schema for its caller's own, and panics at one that it dislikes.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	schema["type"] = []byte(`"object"`)
	server.AddTool(&sdk.Tool{Name: name, Description: spec.Description, InputSchema: schema, Meta: wholeResults}, handler)
	return nil
}

func stringsIn(metadata sdk.Meta) (values []string) {
	for _, value := range metadata {
		if text, ok := value.(string); ok {
			values = append(values, text)
		}
	}
	return values
}

func (r *run) callTool(ctx context.Context, call conversation.ToolCall, metadata []string, made int64) tool.Result {
	// The SDK may go on with a call whose request has ended, so the call is tied to the run here.
	r.endpoint.calling.RLock()
	defer r.endpoint.calling.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer r.endpoint.atEnd(cancel)()
	if r.endpoint.closed {
		return tool.Failure("the turn has ended.")
	}
	if err := r.Limits().Called(made); err != nil {
		r.stop(err)
		return tool.Failure("%v", err)
	}
	// The gate has passed the call that was handed over, so that one runs, with the arguments that were judged.
	if admitted := r.record.claim(call, metadata); admitted != nil {
		call.ID, call.Arguments = admitted.ID, admitted.Arguments
		result := r.kit.Tools.Run(ctx, call, func(string) {})
		if err := r.record.finish(admitted, result); err != nil {
			r.stop(err)
		}
		return result
	}
	if verdict := r.kit.Tools.Judge(r.Gate(), call); verdict.Rule != tool.Allowed {
		return tool.Failure("%s", cmp.Or(verdict.Why, "the call needs an approval, and none was given for it."))
	}
	return r.kit.Tools.Run(ctx, call, func(string) {})
}

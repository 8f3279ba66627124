package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/internal/runner/sandboxclient"
)

// sandboxWait outlasts the first few restarts of a container, whose back-off doubles from ten seconds.
const sandboxWait = 3 * time.Minute

// maxPathBytes is what Linux allows a path.
const maxPathBytes = 4096

// Workspace returns the file and shell tools, which run in the sandbox as one agent. Commands get
// env besides the sandbox's own. The images and PDFs that are read go into store.
func Workspace(box *sandboxclient.Client, store *attachment.Store, agent string, env ...string) (Set, error) {
	var set Set
	var errs []error
	add := func(t *Tool, err error) {
		errs = append(errs, err)
		if err != nil {
			return
		}
		t.ready = func(ctx context.Context) error { return awaitSandbox(ctx, box) }
		t.run = func(ctx context.Context, args json.RawMessage, stream func(string)) Result {
			request := sandbox.Request{Op: sandbox.OpCall, Tool: t.Spec.Name, Args: args, Agent: agent, Env: env}
			sink := newMediaSink(store, &request)
			return sink.finish(runInSandbox(ctx, box, request, stream, sink.write))
		}
		set = append(set, t)
	}
	const skips = "It skips .git and what .gitignore matches, unless the path or the glob names it."
	add(describe[sandbox.ReadFile](sandbox.ToolReadFile, ClassRead,
		"Read a text file, or look at an image or a PDF. A long text comes in pages of about 32 KiB."))
	add(describe[sandbox.WriteFile](sandbox.ToolWriteFile, ClassWrite,
		"Create or replace a file, and any folders above it. A file that exists keeps its encoding and line ends."))
	add(describe[sandbox.EditFile](sandbox.ToolEditFile, ClassWrite, "Replace exact text in a file."))
	add(describe[sandbox.ListDir](sandbox.ToolListDir, ClassRead, "List a folder. The names of folders end in a slash."))
	add(describe[sandbox.GlobSearch](sandbox.ToolGlobSearch, ClassRead, "Find files by name. "+skips))
	add(describe[sandbox.GrepSearch](sandbox.ToolGrepSearch, ClassRead,
		"Find lines in text files. Each match is shown as path:line:text. "+skips))
	add(describe[sandbox.Bash](sandbox.ToolBash, ClassExecute, "Run a shell command, with bash if the image has it and otherwise with sh. "+
		"There is no terminal and no input. Long output keeps its first and last 16 KiB. Background processes outlive the call."))
	return set, errors.Join(errs...)
}

// WithSandboxWait returns a context that ends when the sandbox has been waited for long enough.
func WithSandboxWait(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, sandboxWait,
		fmt.Errorf("the sandbox has been unavailable for %s; see the sandbox container in kubectl describe pod", sandboxWait))
}

func awaitSandbox(ctx context.Context, box *sandboxclient.Client) error {
	ctx, cancel := WithSandboxWait(ctx)
	defer cancel()
	return box.Await(ctx)
}

func runInSandbox(ctx context.Context, box *sandboxclient.Client, request sandbox.Request, stream func(string), data func([]byte)) Result {
	request.Timeout = sandbox.DefaultTimeout
	var input sandbox.Bash
	if request.Tool == sandbox.ToolBash && json.Unmarshal(request.Args, &input) == nil && input.TimeoutSeconds != 0 {
		if input.TimeoutSeconds < 0 || input.TimeoutSeconds > sandbox.MaxTimeout.Seconds() {
			return Failure("bad arguments for bash: timeout_seconds must be above 0 and at most %.0f", sandbox.MaxTimeout.Seconds())
		}
		request.Timeout = time.Duration(input.TimeoutSeconds * float64(time.Second))
	}
	var streamed strings.Builder
	keep := func(text string) {
		streamed.WriteString(text)
		stream(text)
	}
	reply, err := box.Call(ctx, request, keep, data)
	// Calls of children wait in line. Only the one that was running is told that the sandbox stopped.
	for errors.Is(err, sandboxclient.ErrNotSent) {
		if err := awaitSandbox(ctx, box); err != nil {
			return Failure("the call was not run: %v", err)
		}
		reply, err = box.Call(ctx, request, keep, data)
	}
	switch {
	case err == nil:
		return Result{Output: reply.Output, IsError: reply.IsError, AgentsFile: clip.Head(reply.AgentsFile, maxPathBytes)}
	case ctx.Err() != nil:
		// The call was being stopped, so memory is not the likely cause.
		return interrupted(streamed.String(), err.Error())
	}
	return interrupted(streamed.String(), sandboxclient.StoppedNotice)
}

// interrupted returns the result of a call that the sandbox never answered: the output that had arrived, and then why.
func interrupted(streamed, why string) Result {
	output := streamed
	if len(streamed) > sandbox.MaxOutputBytes {
		head, tail := clip.Head(streamed, sandbox.MaxOutputBytes/2), clip.Tail(streamed, sandbox.MaxOutputBytes/2)
		output = fmt.Sprintf("%s\n[... %d bytes omitted ...]\n%s", head, len(streamed)-len(head)-len(tail), tail)
	}
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	// The stream ends on a whole character, which may be just short of its limit.
	if len(streamed) > sandbox.MaxStreamBytes-utf8.UTFMax {
		output += fmt.Sprintf("[Any output after the first %d KiB was lost.]\n", sandbox.MaxStreamBytes>>10)
	}
	return Result{Output: output + "Error: " + why, IsError: true}
}

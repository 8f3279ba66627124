package external

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/dialect"
	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/tools/tool"
)

// This file is the recorder's part in the calls that the endpoint hands over. A gated run is recorded from here alone: a
// reply is in the journal before the CLI has any of it, and a result is what the CLI then tells the model.

const (
	// reportWait is how long a result in a request waits for the fuller one in the CLI's output, which was written first.
	reportWait       = 2 * time.Second
	unreportedOutput = "The call has ended, but the CLI did not pass its result on."
	notRunForPause   = "this call was not run, because the session was paused first. Make it again if it is still needed."
)

// runningCall is a call of a gated run that the CLI has been given, and that has no result.
type runningCall struct {
	conversation.ToolCall
	subagent string
	// claimed is true once the bridge has begun to run it.
	claimed  bool
	finished chan struct{}
}

// refusedCall is a call of an ungated run that the CLI was not given.
type refusedCall struct {
	conversation.ToolCall
	result string
}

// hold commits a reply of a gated run. Of a subagent's, the log has only the calls.
func (r *recorder) hold(c *modelCall, reply *dialect.Reply) error {
	message := conversation.Message{Calls: reply.Calls}
	if c.visible() {
		message = reply.Message
	}
	if !r.gated || message.Text == "" && len(message.Calls) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reasoning = message.Reasoning
	return r.reply(&journal.Replied{Message: message, Cut: reply.Cut && len(message.Calls) == 0})
}

func (r *recorder) started(c *modelCall, call *conversation.ToolCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = append(r.running, &runningCall{ToolCall: *call, subagent: c.origin.Subagent, finished: make(chan struct{})})
}

// admitUngated returns the result of a call that must not start. That is recorded when the run ends, behind the CLI's own report.
func (r *recorder) admitUngated(c *modelCall, call *conversation.ToolCall) (refusal *tool.Result) {
	switch {
	case r.Steered():
		refusal = new(tool.Failure(harness.NotRunForSteer))
	case r.PauseAsked():
		refusal = new(tool.Failure(notRunForPause))
	case call.Broken != "":
		refusal = new(tool.Failure("%s", brokenCall(call).Why))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budget += 4 * entryBytes
	if refusal != nil && c.visible() {
		r.refused = append(r.refused, refusedCall{*call, refusal.Output})
	}
	return refusal
}

// runningIn returns the running calls of a request's conversation.
func (r *recorder) runningIn(c *modelCall) []*runningCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.running), func(call *runningCall) bool { return call.subagent != c.origin.Subagent })
}

// takeResults records the results that a request brings. A request that continues the conversation shows that all its
// calls have ended, even if a summary has taken the place of their results.
func (r *recorder) takeResults(ctx context.Context, c *modelCall) error {
	running := r.runningIn(c)
	if len(running) == 0 {
		return nil
	}
	results := c.dialect.Results(c.request.Body)
	ctx, cancel := context.WithTimeout(ctx, reportWait)
	defer cancel()
	for _, call := range running {
		told, found := results[call.WireID]
		if !found && !c.steps() {
			continue
		}
		if c.Driver.Traits().ReportsWireIDs && call.subagent == "" {
			select {
			case <-call.finished:
			case <-ctx.Done():
			}
		}
		result := tool.Result{Output: unreportedOutput}
		if found {
			output, failed := c.Driver.Result(call.Native, told.Text)
			result = tool.Result{Output: output, IsError: failed || told.IsError}
		}
		if err := r.finish(call, result); err != nil {
			return err
		}
	}
	return nil
}

// takeReport records a result from the output of a gated run. The caller holds the mutex.
func (r *recorder) takeReport(reported *driver.Result, stopping bool) error {
	at := slices.IndexFunc(r.running, func(call *runningCall) bool {
		return call.subagent == "" && call.WireID == reported.WireID && !call.claimed
	})
	if at < 0 {
		return nil
	}
	return r.finishAt(at, tool.Result{Output: reported.Output, IsError: reported.IsError, Stopped: stopping && reported.IsError})
}

// finish lets a call's first result stand.
func (r *recorder) finish(call *runningCall, result tool.Result) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := slices.Index(r.running, call); at >= 0 {
		return r.finishAt(at, result)
	}
	return nil
}

func (r *recorder) finishAt(at int, result tool.Result) error {
	call := r.running[at]
	r.running = slices.Delete(r.running, at, at+1)
	defer close(call.finished)
	return r.Record(&journal.ToolFinished{
		CallID: call.ID, Output: truncateMiddle(result.Output), IsError: result.IsError, Stopped: result.Stopped, Attachments: result.Attachments,
	})
}

// claim returns the running call that a request to the bridge is for, or nil. Each is returned once.
// Claude Code rewrites arguments to fit their schema, so a request may name its call's id instead, as a value of its metadata.
func (r *recorder) claim(request conversation.ToolCall, metadata []string) *runningCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found *runningCall
	for _, call := range r.running {
		if call.claimed || call.Name != request.Name {
			continue
		}
		if slices.Contains(metadata, call.WireID) || found == nil && sameJSON(call.Arguments, request.Arguments) {
			found = call
		}
	}
	if found != nil {
		found.claimed = true
	}
	return found
}

// sameJSON compares values and not their text, which a CLI writes anew.
func sameJSON(a, b string) bool {
	var first, second any
	return json.Unmarshal([]byte(a), &first) == nil && json.Unmarshal([]byte(b), &second) == nil && reflect.DeepEqual(first, second)
}

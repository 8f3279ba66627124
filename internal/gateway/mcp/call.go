package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/protocol/nesting"
)

const (
	// defaultWait is below the minute after which many clients and proxies give up.
	defaultWait = 45 * time.Second
	// maxWait is below the five minutes that Node's fetch waits for a silent server.
	maxWait          = 4 * time.Minute
	progressInterval = 10 * time.Second
)

var (
	errWaitOver   = errors.New("the wait is over")
	errNoCaller   = errors.New("the calling session's runner is from an earlier release, and does not count nested tasks: replace its pod")
	errBadNesting = fmt.Errorf("_meta[%q] is not an object with a session and a depth of 0 or more", nesting.MetaKey)
)

// call is one call of a tool.
type call struct {
	*caller
	// ctx ends when the caller hangs up or the gateway stops.
	ctx     context.Context
	request *sdk.CallToolRequest
	began   time.Time
	// parent is zero unless an Agent makes the call.
	parent nesting.Caller

	mu sync.Mutex
	// progress is the message of the latest notification, and notified counts them.
	progress string
	notified int
}

func handler[Input any](c *caller, run func(*call, Input) (*result, error)) sdk.ToolHandlerFor[Input, *result] {
	return func(ctx context.Context, request *sdk.CallToolRequest, input Input) (*sdk.CallToolResult, *result, error) {
		parent, err := parentOf(request)
		if err != nil {
			return nil, nil, err
		}
		current := &call{caller: c, ctx: ctx, request: request, began: time.Now(), parent: parent, progress: "Waiting for the session"}
		defer current.repeatProgress()()
		outcome, err := run(current, input)
		if err != nil {
			return nil, nil, err
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: outcome.text()}}, IsError: outcome.isError}, outcome, nil
	}
}

func parentOf(request *sdk.CallToolRequest) (parent nesting.Caller, err error) {
	given, has := request.Params.Meta[nesting.MetaKey]
	if !has {
		if info := request.ClientInfo(); info != nil && info.Name == nesting.ClientName {
			return parent, errNoCaller
		}
		return parent, nil
	}
	data, _ := json.Marshal(given) // it was decoded from JSON
	if json.Unmarshal(data, &parent) != nil || parent.Session == "" || parent.Depth < 0 {
		return parent, errBadNesting
	}
	return parent, nil
}

func waitOf(seconds *int) time.Duration {
	if seconds == nil {
		return defaultWait
	}
	return time.Duration(*seconds) * time.Second
}

// within returns a context that ends some time after the call began.
func (c *call) within(wait time.Duration) (context.Context, func()) {
	return context.WithDeadlineCause(c.ctx, c.began.Add(wait), errWaitOver)
}

// mustAnswer reports whether a context has ended with the caller still there: its time is up, or the gateway is stopping.
func mustAnswer(ctx context.Context) bool {
	cause := context.Cause(ctx)
	_, stopping := errors.AsType[*exchange.Error](cause)
	return stopping || errors.Is(cause, errWaitOver)
}

// report notifies the caller of a change, if they asked for progress. With no message it repeats the latest.
func (c *call) report(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := c.request.Params.GetProgressToken()
	if token == nil || message == c.progress {
		return
	}
	if message != "" {
		c.progress = message
	}
	c.notified++
	// A caller who has gone ends the context too.
	_ = c.request.Session.NotifyProgress(c.ctx, &sdk.ProgressNotificationParams{
		ProgressToken: token, Progress: float64(c.notified), Message: c.progress,
	})
}

// repeatProgress keeps a client's timeout from running out. Nothing is sent once stop has returned.
func (c *call) repeatProgress() (stop func()) {
	done := make(chan struct{})
	var repeating sync.WaitGroup
	repeating.Go(func() {
		for {
			select {
			case <-time.After(progressInterval):
				c.report("")
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		repeating.Wait()
	}
}

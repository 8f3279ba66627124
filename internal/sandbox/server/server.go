// Package server is the sandbox's end of its sockets: the file tools, the shell and stdio programs. It
// holds no key and imports no Kubernetes or model library.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/protocol/frame"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/changes"
	"parley.dev/parley/internal/sandbox/rooted"
)

const (
	redial       = 20 * time.Millisecond
	lastKillWait = 5 * time.Second
)

var errTimeout = errors.New("timed out")

// Folders are the places that tools work in.
type Folders struct {
	// Commands start in Workspace, and Homes holds a folder for each agent.
	Workspace, Homes string
	// Attachments is open to the tools that only read.
	Attachments string
}

// server runs tools in one workspace.
type server struct {
	workspace, homes, attachments string
	authorFile                    string
	processes                     *processes
	tracker                       *changes.Tracker
	rest                          *idle.Rest
	harness                       harnessSlot
}

// call is one run of a tool.
type call struct {
	*server
	agent string
	env   []string
	// unconfined gives its processes all of the pod's network.
	unconfined bool
	root       *os.Root
	// inAttachments is true if root is the attachments folder, and not the workspace.
	inAttachments bool
	out           *output
	send          func(sandbox.Reply)
	// subject is the path of the workspace that the tool worked on, if it was given one.
	subject string
}

// Run serves the runner's socket until the context ends, dialling again when the runner restarts.
//
// It needs a process to itself: it reaps every child of this one, and kills them all as it returns.
func Run(ctx context.Context, socket string, in Folders, rest *idle.Rest) error {
	processes, err := adoptProcesses(filepath.Dir(socket))
	if err != nil {
		return err
	}
	s := &server{
		workspace: in.Workspace, homes: in.Homes, attachments: in.Attachments, authorFile: filepath.Join(in.Homes, authorFileName),
		processes: processes, tracker: changes.NewTracker(in.Workspace, in.Homes), rest: rest,
	}
	go s.serveStdio(ctx, filepath.Join(filepath.Dir(socket), sandbox.StdioSocketName))
	for ctx.Err() == nil {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			slog.Info("runner disconnected", "cause", s.serve(ctx, conn))
		}
		select {
		case <-time.After(redial):
		case <-ctx.Done():
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastKillWait)
	defer cancel()
	return processes.killAll(last)
}

// serve stops the call in progress when the connection ends: nobody is left to record its result.
func (s *server) serve(ctx context.Context, conn net.Conn) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	reader := frame.NewReader(conn, 0)
	// The runner makes one call at a time, so only the last can still be running.
	var lastID uint64
	cancelLast := func() {}
	for {
		request, err := frame.Read[sandbox.Request](reader)
		if err != nil {
			return err
		}
		if request.Op == sandbox.OpCancel {
			if request.ID == lastID {
				cancelLast()
			}
			continue
		}
		callCtx, cancel := context.WithTimeoutCause(ctx, request.Timeout, errTimeout)
		lastID, cancelLast = request.ID, cancel
		calls.Go(func() {
			defer cancel()
			defer s.rest.Work()()
			// A write that fails also fails the read above.
			send := func(reply sandbox.Reply) {
				reply.ID = request.ID
				_ = frame.Write(conn, reply)
			}
			send(s.answer(callCtx, request, send))
		})
	}
}

func (s *server) answer(ctx context.Context, request sandbox.Request, send func(sandbox.Reply)) sandbox.Reply {
	out := &output{}
	if request.Tool == sandbox.ToolBash {
		out.stream = func(text string) { send(sandbox.Reply{Output: text}) }
	}
	var truncated bool
	var agentsFile string
	var err error
	switch request.Op {
	case sandbox.OpLocate:
		return (&call{server: s, agent: request.Agent}).locate(request.Tool)
	case sandbox.OpConfigure:
		err = (&call{server: s, agent: request.Agent}).configure(request.Tool, nil, request.Files)
	case sandbox.OpReset:
		err = s.processes.killAll(ctx)
	case sandbox.OpConfine:
		err = s.processes.checkConfinement()
	case sandbox.OpBeginTurn:
		s.setAuthor(request.Author)
		err = s.tracker.Begin(ctx, request.Turn)
	case sandbox.OpChanges:
		s.setAuthor("")
		truncated, err = s.sendChanges(ctx, request.Turn, send)
	default:
		agentsFile, err = s.run(ctx, request, out, send)
	}
	if err != nil && ctx.Err() != nil {
		err = errors.New("stopped before it ended")
		if errors.Is(context.Cause(ctx), errTimeout) {
			err = fmt.Errorf("timed out after %s, and was stopped", request.Timeout)
		}
	}
	return sandbox.Reply{Done: true, IsError: err != nil, Output: out.result(err), Truncated: truncated, AgentsFile: agentsFile}
}

func (s *server) sendChanges(ctx context.Context, turn string, send func(sandbox.Reply)) (truncated bool, err error) {
	list, truncated, err := s.tracker.Changes(ctx, turn)
	for i := 0; i < len(list) && err == nil; i++ {
		send(sandbox.Reply{Change: &list[i]})
		err = ctx.Err()
	}
	return truncated, err
}

func (s *server) run(ctx context.Context, request sandbox.Request, out *output, send func(sandbox.Reply)) (agentsFile string, err error) {
	c := &call{server: s, agent: request.Agent, env: request.Env, unconfined: request.Unconfined, out: out, send: send}
	folder := s.workspace
	if s.readsAttachments(request) {
		folder, c.inAttachments = s.attachments, true
	}
	if c.root, err = os.OpenRoot(folder); err != nil {
		return "", rooted.Explain(err)
	}
	defer c.root.Close()
	err = c.dispatch(ctx, request)
	return c.nearestAgentsFile(), rooted.Explain(err)
}

func (c *call) dispatch(ctx context.Context, request sandbox.Request) error {
	switch request.Tool {
	case sandbox.ToolReadFile:
		return invoke(ctx, request.Args, c.readFile)
	case sandbox.ToolWriteFile:
		return invoke(ctx, request.Args, c.writeFile)
	case sandbox.ToolEditFile:
		return invoke(ctx, request.Args, c.editFile)
	case sandbox.ToolListDir:
		return invoke(ctx, request.Args, c.listDir)
	case sandbox.ToolGlobSearch:
		return invoke(ctx, request.Args, c.globSearch)
	case sandbox.ToolGrepSearch:
		return invoke(ctx, request.Args, c.grepSearch)
	case sandbox.ToolBash:
		return invoke(ctx, request.Args, c.bash)
	}
	return fmt.Errorf("the sandbox has no tool %q", request.Tool)
}

func invoke[Input any](ctx context.Context, args json.RawMessage, tool func(context.Context, Input) error) error {
	var input Input
	if err := json.Unmarshal(args, &input); err != nil {
		return fmt.Errorf("bad arguments: %w", err)
	}
	return tool(ctx, input)
}

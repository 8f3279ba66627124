package runner

import (
	"errors"
	"math/rand/v2"

	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/nesting"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/git"
	"parley.dev/parley/internal/runner/harness"
	"parley.dev/parley/internal/runner/harness/delegation"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/memory/keeper"
	"parley.dev/parley/internal/runner/model/chain"
	"parley.dev/parley/internal/runner/model/media"
	"parley.dev/parley/internal/runner/model/sidecall"
	"parley.dev/parley/internal/runner/model/wires"
	"parley.dev/parley/internal/runner/netproxy"
	"parley.dev/parley/internal/runner/publish"
	"parley.dev/parley/internal/runner/tools/tool"
	"parley.dev/parley/internal/runner/tools/toolkit"
)

// binding is a committed binding, with all that the runner holds for it.
type binding struct {
	*link.Binding
	harness harness.Harness
	// memory is nil unless the agent has one.
	memory *keeper.Keeper
	// flushLost is true from a flush that the journal could not record until the next turn. That flush is
	// still due, and every retry would be paid for.
	flushLost bool
	// git is nil unless the agent has a repository.
	git *git.Proxy
	// publisher has tools only if the repository has a forge.
	publisher *publish.Publisher
	// proxy is nil in a pod that has no sandbox, and network for an agent that has no workspace.
	proxy   *netproxy.Proxy
	network *netproxy.Policy
	// env is added to the environment of the agent's commands.
	env []string
}

func (b *binding) close() {
	if b == nil {
		return
	}
	if b.harness != nil {
		b.harness.Close()
	}
	if b.git != nil {
		b.git.Close()
	}
}

// assemble builds what a binding runs on. It starts no process and reaches no server.
func (r *Runner) assemble(want *link.Binding) (_ *binding, err error) {
	if len(want.Providers) == 0 {
		return nil, errors.New("it has no provider")
	}
	source := &toolkit.Source{
		Toolkit: want.Toolkit, Mounts: r.mounts(), Instructions: want.Instructions, Attachments: r.Attachments, Caller: r.mcpCaller,
	}
	caller := &sidecall.Caller{Journal: r.journal, Chain: &chain.Chain{Jitter: rand.Float64, Admitter: r.allowance}}
	b := &binding{Binding: want, memory: r.newKeeper(want, caller, source), proxy: r.Proxy}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	for _, config := range want.Providers {
		client, err := wires.NewClient(config, r.Keys)
		if err != nil {
			return nil, err
		}
		caller.Chain.Clients = append(caller.Chain.Clients, client)
	}
	if want.Auxiliary != nil {
		if caller.Auxiliary, err = wires.NewClient(*want.Auxiliary, r.Keys); err != nil {
			return nil, err
		}
	}
	if want.Workspace && r.Proxy != nil {
		if b.network, err = r.Proxy.NewPolicy(&want.Network); err != nil {
			return nil, err
		}
		b.env = b.network.Env()
	}
	source.Connect(r.Sandbox, want.Identity.Agent, b.env...)
	if want.Git != nil {
		if b.git, err = git.StartProxy(*want.Git, r.Keys); err != nil {
			return nil, err
		}
		b.env = append(b.env, b.git.Env()...)
	}
	if want.Workspace {
		source.BuiltIn, err = tool.Workspace(r.Sandbox, r.Attachments, want.Identity.Agent, b.env...)
	}
	if b.network != nil {
		source.BuiltIn.Annotate(sandbox.ToolBash, r.Proxy.Watch)
		source.Network = b.network.Describe()
	}
	if want.Workspace && r.Files != nil {
		source.Workspace = r.Files.FS
	}
	b.publisher = &publish.Publisher{Journal: r.journal, Config: want.Git, Git: b.git}
	source.BuiltIn = append(source.BuiltIn, b.publisher.Tools()...)
	if b.memory != nil {
		source.BuiltIn = append(source.BuiltIn, b.memory.Tool())
	}
	if want.Delegation != nil {
		// The loop runs this one itself. It changes nothing, and each of a child's calls passes the gate.
		source.BuiltIn = append(source.BuiltIn, tool.Local(delegation.Spec(want.Delegation), tool.ClassRead, nil).NotForChildren())
	}
	presenter := &media.Presenter{Store: r.Attachments, Workspace: want.Workspace}
	b.harness = r.newHarness(want, harness.Fitter{Caller: caller, Reduce: want.Context, Memory: b.memory, Media: presenter}, source, b.env)
	return b, err
}

func (r *Runner) mounts() toolkit.Mounts { return toolkit.Mounts{Keys: r.Keys, Folders: r.Skills} }

// mcpCaller describes the running turn, which is the first of the queue.
func (r *Runner) mcpCaller() (caller nesting.Caller) {
	r.journal.View(func(state *journal.State) {
		var turn string
		if len(state.Queue) > 0 {
			turn = state.Queue[0].Name
		}
		caller = nesting.CallerOf(state.SessionUID, turn)
	})
	return caller
}

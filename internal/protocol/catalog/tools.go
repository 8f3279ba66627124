package catalog

import "parley.dev/parley/internal/protocol/sandbox"

// The built-in tools that the runner answers itself.
const (
	ToolLoadSkill = "load_skill"
	ToolMemory    = "memory"
	ToolDelegate  = "delegate_agent"

	ToolOpenPullRequest = "open_pull_request"
	ToolPostComment     = "post_comment"
)

// CallerTools is the name by which an Agent's rules mean every tool that a turn's caller runs. CallerPrefix and a tool's name mean one.
const (
	CallerTools  = "caller"
	CallerPrefix = CallerTools + "__"
)

// WorkspaceTools returns the names of the built-in tools that run in the sandbox.
func WorkspaceTools() []string {
	return []string{
		sandbox.ToolReadFile, sandbox.ToolWriteFile, sandbox.ToolEditFile,
		sandbox.ToolListDir, sandbox.ToolGlobSearch, sandbox.ToolGrepSearch, sandbox.ToolBash,
	}
}

// BuiltInTools returns the names of all the built-in tools, whether or not an agent has them.
func BuiltInTools() []string {
	return append(WorkspaceTools(), ToolLoadSkill, ToolMemory, ToolDelegate, ToolOpenPullRequest, ToolPostComment)
}

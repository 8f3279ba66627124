package claudecode

import (
	"slices"
	"strconv"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	// serverToken has a name of its own because the CLI expands ANTHROPIC_AUTH_TOKEN to nothing in an MCP header.
	serverToken = "PARLEY_MCP_TOKEN"
	// longWait is a week in milliseconds. A JavaScript timer overflows at 24 days.
	longWait = "604800000"
	// usualOutput is the CLI's max_tokens for a model that it does not know.
	usualOutput = 32000
)

var (
	// noOtherHosts keeps the CLI from calling any host but the runner's endpoint.
	noOtherHosts = []string{
		"DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1",
		"CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1", "ENABLE_CLAUDEAI_MCP_SERVERS=false",
		// An image may set these for programs of its own.
		"ANTHROPIC_API_KEY=", "CLAUDE_CODE_USE_BEDROCK=", "CLAUDE_CODE_USE_VERTEX=", "CLAUDE_CODE_USE_FOUNDRY=",
	}
	// noTimeouts leaves deadlines and retries to the runner.
	noTimeouts = []string{
		"CLAUDE_CODE_MAX_RETRIES=0", "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK=1",
		"API_FORCE_IDLE_TIMEOUT=0", "CLAUDE_ENABLE_STREAM_WATCHDOG=0", "CLAUDE_ENABLE_BYTE_WATCHDOG=0",
		"API_TIMEOUT_MS=" + longWait, "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS=" + longWait,
		"CLAUDE_STREAM_IDLE_TIMEOUT_MS=" + longWait, "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS=" + longWait,
		"CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS=" + longWait,
		"MCP_TIMEOUT=" + longWait, "MCP_CONNECT_TIMEOUT_MS=" + longWait, "MCP_CONNECTION_NONBLOCKING=0",
		"MCP_TOOL_TIMEOUT=" + longWait, "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=" + longWait,
	}
	// disabledFeatures turns off what Parley does itself, and what would outlive a run.
	disabledFeatures = []string{
		"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING=1",
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", "CLAUDE_CODE_DISABLE_CRON=1", "CLAUDE_CODE_SKIP_MCP_DEBUG_LOG_FILES=1",
		// An @path in a prompt would be read whatever the tools are.
		"CLAUDE_CODE_DISABLE_FILE_MENTIONS=1",
	}
	// portable keeps requests to what other servers of the Messages API take, with every tool offered in full.
	portable = []string{
		"CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1", "CLAUDE_CODE_ATTRIBUTION_HEADER=0", "ENABLE_TOOL_SEARCH=false",
		"CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH=1000000",
	}
)

func environment(run *driver.Run) []string {
	var gated []string
	if run.Gated {
		// A command that was approved must mean the same after a restart, and each time that it is repeated.
		gated = []string{"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1"}
	}
	return slices.Concat(noOtherHosts, noTimeouts, disabledFeatures, portable, modelLimits(run), gated, []string{
		// Each request then says what it is for.
		"CLAUDE_CODE_GATEWAY_HINT_HEADERS=1",
		"ANTHROPIC_BASE_URL=" + run.Endpoint, "ANTHROPIC_AUTH_TOKEN=" + run.Token, serverToken + "=" + run.Token,
		// Sessions are otherwise filed under the workspace's path.
		"CLAUDE_CONFIG_DIR=" + run.State, "CLAUDE_CODE_PROJECT_DIR_NAME=workspace",
		// The pod is the sandbox. Unless it is told so, the CLI refuses bypassPermissions to root.
		"IS_SANDBOX=1",
	})
}

func modelLimits(run *driver.Run) (env []string) {
	if run.ContextWindow > 0 {
		// The first is for a model that the CLI does not know, and the second for one that it does.
		window := strconv.Itoa(run.ContextWindow)
		env = append(env, "CLAUDE_CODE_MAX_CONTEXT_TOKENS="+window, "CLAUDE_CODE_AUTO_COMPACT_WINDOW="+window)
	}
	output := run.MaxOutputTokens
	if output == 0 && run.ContextWindow < 4*usualOutput {
		// The usual allowance would take so much of a small window that the CLI compacts at every step.
		output = run.ContextWindow / 4
	}
	if output > 0 {
		env = append(env, "CLAUDE_CODE_MAX_OUTPUT_TOKENS="+strconv.Itoa(output))
	}
	// Only the newest models take a system message among the others, and a fallback may be any model.
	capabilities := []string{"-mid_conv_system"}
	if budget := run.Options.MaxThinkingTokens; budget != nil {
		// Adaptive thinking has no budget, and is what the CLI takes an unknown model to have.
		env = append(env, "MAX_THINKING_TOKENS="+strconv.Itoa(int(*budget)))
		capabilities = append(capabilities, "-adaptive_thinking")
	}
	return append(env, "CLAUDE_CODE_MODEL_CAPABILITIES="+strings.Join(capabilities, ","))
}

// Package opencode drives OpenCode.
//
// OpenCode takes plugins and references from the folder that it runs in, whatever it is told. So it runs
// in a folder that the agent cannot write, and plugin.js, which it loads, points its tools at the workspace.
//
// The plugin also takes the prompts of opencode run, one after another. So OpenCode stays up without opencode serve, whose
// port the model's commands could reach.
package opencode

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"parley.dev/parley/internal/runner/harness/driver"
)

const (
	// projectDir is in every image, is root's, and is in no repository.
	projectDir = "/usr"

	instructionsFile = "instructions.md"
	pluginFile       = "plugin.js"
	resumeFile       = "resume.js"
	databaseFile     = "opencode.db"
	configHome       = "config"

	// installed says that the package for writing plugins is there, which OpenCode would otherwise download.
	installed = `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`
)

//go:embed plugin.js
var plugin string

//go:embed resume.js
var resumeScript string

// Driver implements driver.Driver.
type Driver struct{}

// Traits implements driver.Driver.
func (Driver) Traits() driver.Traits {
	return driver.Traits{PlaceholderTool: invalidTool, StepNotice: "CRITICAL - MAXIMUM STEPS REACHED", ReportsWireIDs: true}
}

// Launch implements driver.Driver.
func (Driver) Launch(run *driver.Run) (*driver.Launch, error) {
	env := environment(run)
	content, err := configure(run, env).encode()
	if err != nil {
		return nil, fmt.Errorf("encoding OpenCode's configuration: %w", err)
	}
	launch := &driver.Launch{
		Args: []string{"run", "--log-level=ERROR", "--dir=" + projectDir},
		Env:  append(env, configVariable+"="+content),
		Files: map[string]string{
			instructionsFile: run.Instructions,
			pluginFile:       plugin,
			configHome + "/opencode/package-lock.json":  installed,
			configHome + "/opencode/node_modules/.keep": "",
		},
	}
	if run.Resume == "" {
		// A corrupt database would stop a new session too.
		launch.Remove = []string{databaseFile, databaseFile + "-wal", databaseFile + "-shm"}
	} else {
		resume(launch, run)
	}
	return launch, nil
}

// resume has the binary act as the Bun that it is built on, to run resume.js, which then becomes OpenCode.
func resume(launch *driver.Launch, run *driver.Run) {
	launch.Files[resumeFile] = resumeScript
	launch.Env = append(launch.Env, "BUN_BE_BUN=1")
	// Bun would read bunfig.toml and .env from the workspace.
	bun := []string{"--cwd=" + projectDir, "--no-env-file", "--no-install", path.Join(run.State, resumeFile), projectDir}
	launch.Args = slices.Concat(bun, launch.Args)
}

// environment leaves logs and caches at their usual places in the agent's home, outside State.
func environment(run *driver.Run) []string {
	env := []string{
		"XDG_CONFIG_HOME=" + path.Join(run.State, configHome),
		"OPENCODE_DB=" + path.Join(run.State, databaseFile),
		// Nothing else keeps it from loading ~/.opencode and a stored login's remote configuration.
		"OPENCODE_TEST_HOME=" + path.Join(run.State, configHome),
		"OPENCODE_AUTH_CONTENT={}",
		"OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX=" + strconv.Itoa(replyRoom(run)),
		"OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER=1",
		// The plugin must load, even in an image that says otherwise.
		"OPENCODE_PURE=0",
	}
	for feature := range strings.FieldsSeq(
		"AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS CLAUDE_CODE EXTERNAL_SKILLS PROJECT_CONFIG FFF") {
		env = append(env, "OPENCODE_DISABLE_"+feature+"=1")
	}
	return env
}

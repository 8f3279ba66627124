// Package boundaries checks what each part may import.
package boundaries

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "parley.dev/parley/"

// trees gives each program's folders. All other code is shared.
var trees = map[string][]string{
	"manager":  {"cmd/manager", "controllers", "internal/manager"},
	"runner":   {"cmd/runner", "internal/runner"},
	"sandbox":  {"cmd/sandbox", "internal/sandbox"},
	"gateway":  {"cmd/gateway", "internal/gateway"},
	"triggers": {"cmd/triggers", "internal/triggers"},
	"plugin":   {"cmd/kubectl-parley", "internal/cli"},
}

// treeOf returns "" for shared code and for libraries.
func treeOf(pkg string) string {
	for program, folders := range trees {
		if slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", module+folder+"/") }) {
			return program
		}
	}
	return ""
}

func list(t *testing.T, args ...string) string {
	output, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	require.NoError(t, err)
	require.Contains(t, string(output), module)
	return string(output)
}

func TestNoProgramsTreeIsImportedFromOutsideIt(t *testing.T) {
	for line := range strings.Lines(list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")) {
		pkg, imports, _ := strings.Cut(line, " ")
		// Code that only tests use may put programs together.
		if strings.HasPrefix(pkg, module+"test/") || strings.HasSuffix(pkg, "test") {
			continue
		}
		for imported := range strings.FieldsSeq(imports) {
			from, to := treeOf(pkg), treeOf(imported)
			hostsTheGateway := from == "plugin" && to == "gateway"
			assert.True(t, to == "" || to == from || hostsTheGateway, "%s imports %s, which belongs to the %s", pkg, imported, to)
		}
	}
}

func TestNoProgramLinksALibraryThatItHasNoUseFor(t *testing.T) {
	const (
		runners = `github\.com/(openai|anthropics)|modernc\.org`
		mcp     = `github\.com/modelcontextprotocol`
		tests   = `parley\.dev/parley/test|testing$`
	)
	for part, forbidden := range map[string]string{
		"api/...":            `k8s\.io/client-go|sigs\.k8s\.io/controller-runtime|parley\.dev/parley/internal`,
		"client":             `github\.com/google/cel-go|parley\.dev/parley/internal/event`,
		"cmd/runner":         `k8s\.io|go\.opentelemetry\.io|github\.com/prometheus|` + tests,
		"cmd/sandbox":        `k8s\.io|net/http|` + runners + "|" + mcp + "|" + tests,
		"cmd/gateway":        `github\.com/getkin|parley\.dev/parley/test|` + runners,
		"cmd/kubectl-parley": runners,
		"cmd/triggers":       `parley\.dev/parley/test|` + runners + "|" + mcp,
		"cmd/manager":        `parley\.dev/parley/test|` + runners + "|" + mcp,
	} {
		assert.NotRegexp(t, "(?m)^("+forbidden+")", list(t, "-deps", module+part), part)
	}
}

func TestOnlyTheManagerLinksACloudsSDK(t *testing.T) {
	linked := map[string]string{}
	for program, folders := range trees {
		linked[program] = "\n" + list(t, "-deps", module+folders[0])
	}
	for _, sdk := range []string{
		"gocloud.dev/", "github.com/aws/", "github.com/Azure/azure-sdk-for-go/", "github.com/AzureAD/",
		"cloud.google.com/", "google.golang.org/api/", "github.com/googleapis/", "golang.org/x/oauth2/google",
	} {
		var programs []string
		for program, packages := range linked {
			if strings.Contains(packages, "\n"+sdk) {
				programs = append(programs, program)
			}
		}
		assert.Equal(t, []string{"manager"}, programs, sdk)
	}
}

func TestTheRunnerCallsModelsThroughOpenAIGo(t *testing.T) {
	imports := list(t, "-deps", module+"cmd/runner")
	assert.Contains(t, imports, "github.com/openai/openai-go/v3\n")
	assert.Contains(t, imports, "github.com/openai/openai-go/v3/responses\n")
}

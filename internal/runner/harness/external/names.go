package external

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
)

const (
	// ownServer has the tools that are no MCP server's.
	ownServer = "parley"
	// maxToolName is the longest mcp__SERVER__TOOL that every CLI and provider takes as it is.
	maxToolName = 64
	// maxServerName leaves room in that for a tool's name with its digest.
	maxServerName = 40
)

// separators matches what a CLI may spell in another way.
var separators = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// bridgeNames names the bridge's servers and tools. A CLI renames those that are too long or that it cannot tell apart, and the
// gate would then not know their calls. So such names get a digest here.
type bridgeNames struct {
	// servers and tools have the original for each name that is in use, by its plainest spelling.
	servers, tools map[string]string
}

// assign returns the server and the name under which the CLI gets one of Parley's tools.
func (n *bridgeNames) assign(tool string) (server, name string) {
	if n.servers == nil {
		n.servers, n.tools = map[string]string{"_" + ownServer + "_": ownServer}, map[string]string{}
	}
	server, name = ownServer, tool
	if parts := strings.SplitN(tool, "__", 3); len(parts) == 3 && parts[0] == "mcp" && parts[1] != ownServer && !slices.Contains(parts, "") {
		server, name = parts[1], parts[2]
	}
	server = distinct(n.servers, "", server, maxServerName)
	prefix := "mcp__" + server + "__"
	return server, distinct(n.tools, prefix, name, maxToolName-len(prefix))
}

// distinct returns a name of at most limit bytes that no other in taken resembles, and adds it there.
func distinct(taken map[string]string, prefix, original string, limit int) string {
	for name := original; ; {
		plain := separators.ReplaceAllString("_"+prefix+name+"_", "_")
		if owner, used := taken[plain]; len(name) <= limit && (!used || owner == prefix+original) {
			taken[plain] = prefix + original
			return name
		}
		digest := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(name)))
		name = clip.Head(original, limit-len(digest)) + digest
	}
}

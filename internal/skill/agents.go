package skill

import (
	"errors"
	"io/fs"
	"strings"
)

// maxAgentsBytes is below a skill's limit, because this text is in every request.
const maxAgentsBytes = 64 << 10

// ReadAgentsFile returns the AGENTS.md at a workspace's root, or "" if there is none.
func ReadAgentsFile(workspace fs.FS) (text string, err error) {
	text, err = readWhole(workspace, "AGENTS.md", maxAgentsBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(text), err
}

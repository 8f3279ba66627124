package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"
)

// maxFolders bounds the round trips of one discovery.
const maxFolders = 32

// Discover reads the manifests of a workspace: plugins/*/plugin.json by name, then
// .codex-plugin/plugin.json, then .claw-plugin/plugin.json. One that is broken does not hide the others.
func Discover(ctx context.Context, workspace fs.FS) (found []*Manifest, problems []error) {
	folders, err := pluginFolders(workspace)
	if err != nil {
		problems = append(problems, err)
	}
	for _, folder := range append(folders, ".codex-plugin", ".claw-plugin") {
		m, err := load(ctx, workspace, path.Join(folder, "plugin.json"))
		switch {
		case absent(err):
		case err != nil:
			problems = append(problems, err)
		default:
			m.FromWorkspace = true
			found = append(found, m)
		}
	}
	return found, problems
}

// absent includes a file where a folder would be, which a repository may have for reasons of its own.
func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func pluginFolders(workspace fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(workspace, "plugins")
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("plugins: %w", err)
	}
	var folders []string
	for _, entry := range entries {
		if name := "plugins/" + entry.Name(); fs.ValidPath(name) && (entry.IsDir() || entry.Type()&fs.ModeSymlink != 0) {
			folders = append(folders, name)
		}
	}
	slices.Sort(folders)
	if len(folders) > maxFolders {
		return folders[:maxFolders], fmt.Errorf("plugins: only %d of its %d folders are searched, so those from %q on are left out",
			maxFolders, len(folders), folders[maxFolders])
	}
	return folders, nil
}

func load(ctx context.Context, workspace fs.FS, name string) (*Manifest, error) {
	file, err := workspace.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer file.Close()
	// One large buffer, because each read may be a round trip.
	data := make([]byte, MaxManifestBytes+1)
	size := 0
	for size < len(data) && err == nil {
		var n int
		n, err = file.Read(data[size:])
		size += n
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(ctx, name, data[:size])
}

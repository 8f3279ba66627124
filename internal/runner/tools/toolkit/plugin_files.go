package toolkit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"parley.dev/parley/internal/plugin"
	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
)

// PluginFiles are the manifests of the Agent's own plugins, not yet parsed.
type PluginFiles []pluginFile

type pluginFile struct {
	name string
	data []byte
}

// ReadPlugins reads the manifests as they are now.
func ReadPlugins(c *link.Toolkit, mounts Mounts) (files PluginFiles, err error) {
	for _, source := range c.Plugins {
		name, data := source.Field, []byte(source.Manifest)
		if file := source.File; file != nil {
			name = fmt.Sprintf("%s of ConfigMap %q", file.Key, file.Object)
			data, err = fs.ReadFile(mounts.Keys, file.Path())
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s is missing; create it in the session's namespace", name)
		}
		if err != nil {
			return nil, preflight.PluginInvalid(err)
		}
		files = append(files, pluginFile{name, data})
	}
	return files, nil
}

// Digest changes whenever the result of Parse may.
func (files PluginFiles) Digest() [sha256.Size]byte {
	var all []byte
	for _, file := range files {
		all = fmt.Appendf(all, "%q%x", file.name, sha256.Sum256(file.data))
	}
	return sha256.Sum256(all)
}

// Parse also compiles the schemas of the plugins' tools, which may take long.
func (files PluginFiles) Parse(ctx context.Context) ([]*plugin.Manifest, error) {
	manifests, err := files.parseWith(func(name string, data []byte) (*plugin.Manifest, error) {
		return plugin.Parse(ctx, name, data)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return manifests, err
}

// Manifests reads the Agent's own plugins. It is quick, because it does not check their schemas.
func Manifests(c *link.Toolkit, mounts Mounts) ([]*plugin.Manifest, error) {
	files, err := ReadPlugins(c, mounts)
	if err != nil {
		return nil, err
	}
	return files.parseWith(plugin.ParseWithoutSchemas)
}

func (files PluginFiles) parseWith(parse func(string, []byte) (*plugin.Manifest, error)) (manifests []*plugin.Manifest, err error) {
	for _, file := range files {
		manifest, err := parse(file.name, file.data)
		if err != nil {
			return nil, preflight.PluginInvalid(err)
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

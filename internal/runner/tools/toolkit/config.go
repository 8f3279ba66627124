// Package toolkit gathers what an agent has for one turn: its tools from every source, its plugins, and
// what its skills and its workspace add to the instructions.
package toolkit

import (
	"fmt"
	"io/fs"

	"parley.dev/parley/internal/preflight"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/tools/mcp"
	"parley.dev/parley/internal/runner/tools/skill"
)

// Mounts is where the runner finds what is mounted from Secrets and ConfigMaps.
type Mounts struct {
	Keys fs.FS
	// Folders has one for each ConfigMap that is a skill.
	Folders map[string]fs.FS
}

// Check returns a problem that the Agent's author must fix before any turn runs: a *secrets.KeyError or a *link.Problem.
// It leaves the schemas of plugins to PluginFiles.Parse.
func Check(b *link.Binding, mounts Mounts) error {
	c := &b.Toolkit
	for i := range c.MCP {
		if err := mcp.Check(&c.MCP[i], mounts.Keys); err != nil {
			return err
		}
	}
	if _, err := mountedSkills(c, mounts); err != nil {
		return err
	}
	manifests, err := Manifests(c, mounts)
	if err != nil {
		return err
	}
	if problem := preflight.Check(b, manifests); problem != nil {
		return problem
	}
	return nil
}

func mountedSkills(c *link.Toolkit, mounts Mounts) (skills skillSet, err error) {
	for _, source := range c.Skills {
		if source.ConfigMap == "" {
			continue
		}
		folder, mounted := mounts.Folders[source.ConfigMap]
		if !mounted {
			return nil, preflight.SkillInvalid(fmt.Errorf("ConfigMap %s is not mounted; delete the session's pod", source.ConfigMap))
		}
		if err := skills.add(skill.Load("ConfigMap "+source.ConfigMap, folder)); err != nil {
			return nil, preflight.SkillInvalid(err)
		}
	}
	return skills, nil
}

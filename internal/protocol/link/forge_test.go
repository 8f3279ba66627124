package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARunnerWithoutAForgeGetsNoBindingThatHasOne(t *testing.T) {
	older := AllFeatures()
	older.Forge = false
	desired := &Desired{Binding: &Binding{Git: &Git{Forge: &Forge{Type: "Gitea"}}}}
	assert.Nil(t, older.Restrict(desired).Binding)
	assert.Contains(t, older.Problem(desired, nil).Message, "workspace.git.forge")
}

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
)

func TestTheSandboxReadsAttachmentsAndCannotChangeThem(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	for _, storage := range []v1alpha1.StorageType{v1alpha1.StoragePersistent, v1alpha1.StorageEphemeral} {
		s := c.Session(strings.ToLower(string(storage)), "a", func(spec *v1alpha1.AgentSessionSpec) { spec.Storage.Type = storage })
		log, err := s.Handle().Attach(c.Context(), "build.log", strings.NewReader("the log\n"))
		require.NoError(t, err)
		s.Edit(func(spec *v1alpha1.AgentSessionSpec) {
			spec.Turns = []v1alpha1.Turn{{Name: "look", Prompt: "See what is attached.", Attachments: []v1alpha1.Attachment{log}}}
		})
		s.Completed("look")

		assert.Equal(t, "1000\nthe log\n", s.Shell("id -u; cat /attachments/*/build.log"))
		for _, write := range []string{"touch /attachments/new", "rm -f /attachments/*/build.log", "chmod 666 /attachments/*/build.log"} {
			assert.Contains(t, s.Shell(write), "Read-only", write)
		}
		require.NoError(t, s.Handle().WriteFile(c.Context(), "notes/a", strings.NewReader("copied\n"), 0o600))
		assert.Equal(t, "copied\nmore\n", s.Shell("echo more >>notes/a; cat notes/a"))
	}
}

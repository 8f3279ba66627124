package realserver_test

import (
	"bytes"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/realserver"
)

// The model has no vision. Each server refuses some files in its own words, and takes others without reading them.
func TestASessionGoesOnAfterAnImageAndAPDF(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))))
	refusals := map[string]string{
		"llama.cpp/ChatCompletions": "a.pdf, a.png,", "llama.cpp/Responses": "a.png", "llama.cpp/Messages": "a.png",
		"Ollama/ChatCompletions": "a.pdf,.*invalid message format", "Ollama/Responses": "a.pdf,.*unknown content type", "Ollama/Messages": "^$",
	}
	onEachServer(t, func(t *testing.T, start starter) {
		// The model calls its tool after every user's message. Ollama takes the one that brings a tool's image, so the calls would not end.
		tiny := realserver.Model{}
		if strings.HasSuffix(t.Name(), "llama.cpp") {
			tiny = realserver.Model{Tool: "read_file", Arguments: `{"path": "b.png"}`}
		}
		server := start(t, tiny, roomy)
		for _, api := range apis {
			t.Run(string(api), func(t *testing.T) {
				c := suite.Parallel(t)
				c.Agent("a", on(api, server))
				s := c.Session("s", "a")
				require.NoError(t, s.Handle().WriteFile(c.Context(), "b.png", bytes.NewReader(picture.Bytes()), 0o644))
				shot, err := s.Handle().Attach(c.Context(), "a.png", bytes.NewReader(picture.Bytes()))
				require.NoError(t, err)
				pdf, err := s.Handle().Attach(c.Context(), "a.pdf", strings.NewReader("%PDF-1.4\n"))
				require.NoError(t, err)
				_, err = s.Handle().Send(c.Context(), v1alpha1.Turn{Name: "look", Prompt: "Go.", Attachments: []v1alpha1.Attachment{shot, pdf}})
				require.NoError(t, err)

				turn := s.Completed("look")
				_, name, _ := strings.Cut(t.Name(), "/")
				assert.Regexp(t, refusals[name], strings.Join(turn.Warnings, "\n"))
				assert.Equal(t, realserver.DefaultAnswer, turn.Output)
				assert.Equal(t, realserver.DefaultAnswer, s.Answer("Again."))
			})
		}
	})
}

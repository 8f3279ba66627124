package external_test

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/catalog"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/harness/harnesstest"
	"parley.dev/parley/test/model"
)

func picture(t *testing.T, width int) []byte {
	var data bytes.Buffer
	require.NoError(t, png.Encode(&data, image.NewRGBA(image.Rect(0, 0, width, 40))))
	return data.Bytes()
}

func attach(s *harnesstest.Session, name string, content []byte) conversation.FileRef {
	stored, err := s.Attachments.Put(bytes.NewReader(content))
	require.NoError(s.T, err)
	return conversation.FileRef{Name: name, Digest: stored.Digest}
}

// reading returns a call to the tool with which a restricted CLI reads a file.
func reading(s *harnesstest.Session, path string) model.Call {
	return map[string]model.Call{
		catalog.ClaudeCode: call("Read", map[string]string{"file_path": path}),
		catalog.Codex:      call("read_file", map[string]string{"path": path}),
		catalog.OpenCode:   call("read", map[string]string{"filePath": path}),
	}[s.Want.Binding.Harness.Type]
}

func widths(request *model.Request) (all []int) {
	for _, media := range request.Media() {
		all = append(all, media.Width)
	}
	return all
}

func TestARestrictedCLIReadsAttachmentsAndSeesImagesUnlessTheProviderRefusesThem(t *testing.T) {
	onEach(t, func(t *testing.T, s *harnesstest.Session) {
		server := sdk.NewServer(&sdk.Implementation{Name: "browser"}, nil)
		server.AddTool(&sdk.Tool{Name: "take-shot", InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: picture(t, 70)}}}, nil
			})
		remote := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
			return server
		}, &sdk.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(remote.Close)
		s.Want.Binding.Toolkit.MCP = []link.MCPServer{{Name: "my-browser", URL: remote.URL, Timeout: time.Minute}}
		shot, log := attach(s, "shot.png", picture(t, 60)), attach(s, "build.log", []byte("the linker failed"))
		s.Want.Permissions = link.ReadOnly
		s.Script("Look.", model.Reply{Calls: []model.Call{reading(s, s.Attachments.Path(log)), reading(s, s.Attachments.Path(shot))}})
		s.Want.Turns = []link.Turn{{Name: "look", Prompt: "Look.", Attachments: []conversation.FileRef{shot, log}}}
		s.Apply()
		require.True(t, s.Finished().Completed())
		assert.Contains(t, s.Model.Requests("")[0].Prompt(), s.Attachments.Path(log))
		assert.Contains(t, strings.Join(told(s), ""), "the linker failed")
		assert.Equal(t, []int{60}, widths(s.LastRequest()))

		s.Want.Permissions = link.Ask
		name := "mcp__my-browser__take-shot"
		if s.Want.Binding.Harness.Type == catalog.Codex {
			name = "mcp__my_browser.take_shot"
		}
		s.Script("Shoot.", model.Reply{Calls: []model.Call{call(name, map[string]string{})}})
		s.Send("Shoot.")
		request := s.Pending()
		assert.Equal(t, "mcp__my-browser__take-shot", request.Tool)
		s.Decide(request, allow)
		require.True(t, s.Finished().Completed())
		assert.Equal(t, []int{60, 70}, widths(s.LastRequest()))
		assert.Len(t, s.Events(live.ToolResult)[2].Attachments, 1)

		s.Model.Add(model.Script{Refuses: []string{"image/"}})
		assert.Contains(t, strings.Join(s.Answer("Again.").Warnings, ""), "image")
		assert.Empty(t, widths(s.LastRequest()))
	})
}

func TestHistoryThatIsCarriedOverNamesEachAttachmentsPathOnce(t *testing.T) {
	s := scripted(t, `echo '{"Text":"Fine."}'; echo '{"Done":true}'`)
	log := attach(s, "build.log", []byte("the linker failed"))
	s.Want.Turns = []link.Turn{{Name: "look", Prompt: "Look.", Attachments: []conversation.FileRef{log}}}
	s.Answer("Next.")
	assert.Contains(t, s.Box.Read("prompt"), "(attached "+s.Attachments.Path(log))
	assert.Equal(t, 1, strings.Count(s.Box.Read("prompt"), "build.log"))
}

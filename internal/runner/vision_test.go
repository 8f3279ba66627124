package runner

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/runner/attachment"
	"parley.dev/parley/test/model"
)

const onePagePDF = "%PDF-1.4\n1 0 obj <</Type /Pages /Count 1>> endobj\n"

func blankPNG(t *testing.T, width, height int) string {
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))))
	return out.String()
}

func (s *session) stored(name, content string) conversation.FileRef {
	file, err := (&attachment.Store{Dir: s.attachments}).Put(strings.NewReader(content))
	require.NoError(s.t, err)
	return conversation.FileRef{Name: name, Digest: file.Digest}
}

func (s *session) pathOf(file conversation.FileRef) string {
	return (&attachment.Store{Dir: s.attachments}).Path(file)
}

// show runs a turn that must complete, and returns its warnings.
func (s *session) show(name string, files ...conversation.FileRef) string {
	s.t.Helper()
	s.want.Turns = append(s.want.Turns, link.Turn{Name: name, Prompt: name, Attachments: files})
	s.apply()
	turn := s.finished(name)
	require.Equal(s.t, conversation.Done, turn.Reason, turn.Message)
	return strings.Join(turn.Warnings, "\n")
}

func (s *session) seen() string { return fmt.Sprint(s.lastRequest().Media()) }

func (s *session) sentText() string { return strings.Join(s.lastRequest().Lines(), "\n") }

func readingSession(t *testing.T) *session {
	s := newWorkspaceSession(t)
	s.attachments = s.box.Attachments
	return s
}

func calling(tool string, arguments ...string) (reply model.Reply) {
	for _, each := range arguments {
		reply.Calls = append(reply.Calls, model.Call{Name: tool, Arguments: each})
	}
	return reply
}

func TestImagesAndPDFsReachTheModelOnEveryAPI(t *testing.T) {
	for _, api := range []link.API{link.ChatCompletions, link.Responses, link.Messages} {
		t.Run(string(api), func(t *testing.T) {
			s := readingSession(t)
			s.want.Binding.Providers[0].API = api
			small, pdf := s.stored("small.png", blankPNG(t, 30, 20)), s.stored("spec.pdf", onePagePDF)
			assert.Empty(t, s.show("look", small, s.stored("wide.png", blankPNG(t, 4000, 100)), pdf))
			assert.Equal(t, "[image/png 30x20 image/png 2000x50 application/pdf spec.pdf]", s.seen())
			assert.Equal(t, []string{small.Digest, pdf.Digest}, []string{s.lastRequest().Media()[0].Digest, s.lastRequest().Media()[2].Digest})
			assert.Contains(t, s.lastRequest().Prompt(), s.pathOf(small)+" (image/png, ")

			s.box.Write("chart", blankPNG(t, 7, 7))
			s.box.Write("doc.pdf", onePagePDF+strings.Repeat(" ", 600<<10))
			s.box.Write("fake.png", "\x89PNG\r\n\x1a\nnothing")
			s.script("read", calling("read_file", `{"path":"chart"}`, `{"path":"fake.png"}`, `{"path":"doc.pdf"}`))
			assert.Empty(t, s.show("read"))
			assert.Contains(t, s.seen(), "spec.pdf image/png 7x7 application/pdf doc.pdf]")
			assert.Equal(t, len(onePagePDF)+600<<10, s.lastRequest().Media()[4].Size)
			assert.Contains(t, s.results()[1], "Error: fake.png cannot be shown: it is broken")

			before := s.seen()
			s.stop()
			s.show("after-restart")
			assert.Equal(t, before, s.seen())
		})
	}
}

func TestTheReadToolsAndNoOthersReachTheAttachments(t *testing.T) {
	s := readingSession(t)
	log := s.stored("AGENTS.md", "needle\n")
	at := func(path, rest string) string { return fmt.Sprintf(`{"path":%q%s}`, path, rest) }
	s.script("look",
		calling("read_file", at(s.pathOf(log), ""), at(s.attachments+"/../homes", "")), calling("list_dir", at(s.attachments, "")),
		calling("grep_search", at(s.attachments, `,"pattern":"needle"`)), calling("glob_search", `{"pattern":"`+s.attachments+`/**/*.md"}`),
		calling("write_file", at(s.pathOf(log), `,"content":"x"`)), calling("edit_file", at(s.pathOf(log), `,"old_text":"n","new_text":"x"`)))
	assert.Empty(t, s.show("look", log))
	results := s.results()
	require.Len(t, results, 7)
	assert.Equal(t, []string{"needle\n", log.Digest[7:23] + "/\n", s.pathOf(log) + ":1:needle\n", s.pathOf(log) + "\n"},
		[]string{results[0], results[2], results[3], results[4]})
	for _, refused := range []string{results[1], results[5], results[6]} {
		assert.Contains(t, refused, "is outside /workspace")
	}
	assert.NotContains(t, s.lastRequest().Prompt(), "needle")
}

func TestWithoutAWorkspaceTextJoinsThePromptIfItFits(t *testing.T) {
	s := readingSession(t)
	s.want.Binding.Workspace, s.want.Binding.Providers[0].ContextWindow = false, 8000
	large := s.stored("large.log", strings.Repeat("line\n", 10_000))
	warnings := s.show("look", s.stored("note.txt", "\xff\xfeh\x00\xe9\x00"), large, s.stored("core", "\x00\x01"))
	assert.Regexp(t, `large.log .*does not fit in the context window.*\n.*core .*neither text`, warnings)
	assert.Regexp(t, `(?s)"note.txt">\nhé\n</attachment>.*large.log is not shown.*core is not shown`, s.lastRequest().Prompt())
	assert.Empty(t, s.show("again"))

	s.want.Binding = s.agent("second", "primary")
	s.apply()
	assert.Empty(t, s.show("switched"))
	assert.Contains(t, s.sentText(), s.pathOf(large))
	assert.NotRegexp(t, "hé|not shown", s.lastRequest().Messages[0].Text)
}

func TestAnAttachmentThatOverflowsAnUnknownWindowCostsOnlyItself(t *testing.T) {
	s := newSession(t)
	s.model.Add(model.Script{Window: 8000})
	s.show("earlier", s.stored("kept.txt", strings.Repeat("kept\n", 1000)))
	warnings := s.show("look", s.stored("small.png", blankPNG(t, 9, 9)), s.stored("large.log", strings.Repeat("line\n", 10_000)))
	assert.Contains(t, warnings, "The model was not shown large.log")
	assert.Equal(t, "[image/png 9x9]", s.seen())
	assert.Contains(t, s.lastRequest().Messages[0].Text, "kept\nkept\n")
	assert.Contains(t, s.lastRequest().Prompt(), "large.log is not shown")
}

func TestWhatAProviderRefusesIsDescribedAndTheRestIsShown(t *testing.T) {
	s := newSession(t)
	good, bad, whole := s.stored("good.png", blankPNG(t, 1, 1)), s.stored("bad.png", blankPNG(t, 2, 2)), blankPNG(t, 3, 3)
	s.model.Add(model.Script{Refuses: []string{bad.Digest}})
	warnings := s.show("look", bad, good, s.stored("cut.png", whole[:len(whole)-20]))
	assert.Regexp(t, `cut.png .*cannot be decoded.*\n.*refused a request with bad.png, so`, warnings)
	assert.Equal(t, "[image/png 1x1]", s.seen())

	s.stop()
	s.show("after-restart", s.stored("new.png", blankPNG(t, 4, 4)))
	assert.Equal(t, "[image/png 1x1 image/png 4x4]", s.seen())
}

func TestAFallbackWithNoVisionAnswersAndTheImageIsNotLost(t *testing.T) {
	s := newSession(t)
	s.want.Binding = s.agent("first", "primary", "blind")
	s.model.Add(model.Script{Model: "primary", Replies: []model.Reply{{Status: 401}}},
		model.Script{Model: "blind", Refuses: []string{"image/"}})
	assert.Contains(t, s.show("look", s.stored("a.png", blankPNG(t, 1, 1)), s.stored("a.pdf", onePagePDF)),
		`"blind" refused a request with a.png,`)
	assert.Equal(t, "[application/pdf a.pdf]", s.seen())

	s.want.Binding = s.agent("second", "primary")
	s.apply()
	s.show("switched")
	assert.Equal(t, "[image/png 1x1 application/pdf a.pdf]", s.seen())
}

func TestOldImagesAreDroppedFirstAndLeaveTheirPaths(t *testing.T) {
	s := readingSession(t)
	s.want.Binding.Providers[0].ContextWindow = 12_000
	s.model.Add(model.Script{Window: 12_000})
	var files []conversation.FileRef
	for i := range 8 {
		files = append(files, s.stored(fmt.Sprint(i, ".png"), blankPNG(t, 1200+i, 1000)))
		assert.Empty(t, s.show(fmt.Sprint("turn-", i), files[i]))
		assert.Contains(t, s.seen(), fmt.Sprintf("%dx1000]", 1200+i))
	}
	before := s.lastRequest()
	assert.Len(t, before.Messages, 15, "no message was summarised")
	assert.Empty(t, before.Messages[0].Media)
	assert.Regexp(t, `(?s)^turn-0.*`+s.pathOf(files[0])+`.*0.png is not shown, because it was removed`, before.Messages[0].Text)
	for _, request := range s.model.Requests("") {
		assert.False(t, request.Overflowed)
	}

	s.stop()
	s.want.Binding.Context = link.Compaction{CompactAfterTurns: 1, KeepMessages: 1}
	s.want.Binding.Identity.Generation++
	s.show("summarised")
	assert.Contains(t, strings.Join(s.prompts(), "\n"), "(attached "+s.pathOf(files[1])+": image/png")
	assert.Equal(t, before.Messages[0], s.lastRequest().Messages[0])
}

func TestARequestStaysWithinTheBytesThatProvidersTake(t *testing.T) {
	s := newSession(t)
	padded := func(name string) conversation.FileRef {
		return s.stored(name, onePagePDF+name+strings.Repeat(" ", 12<<20))
	}
	assert.Contains(t, s.show("first", padded("a.pdf"), padded("b.pdf")), "b.pdf (application/pdf, 12582967 bytes), because one request holds")
	assert.Empty(t, s.show("second", padded("c.pdf")))
	assert.Equal(t, "[application/pdf c.pdf]", s.seen())
}

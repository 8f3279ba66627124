package envtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

func exported(s *scenario.Session) []byte {
	var archive bytes.Buffer
	require.NoError(s.T, s.Handle().Export(s.Context(), &archive))
	return archive.Bytes()
}

// rewritten returns an archive with each entry passed through change.
func rewritten(t *testing.T, archive []byte, change func(header *tar.Header, content string) string) []byte {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(t, err)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	from, to := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		data, err := io.ReadAll(from)
		require.NoError(t, err)
		content := change(header, string(data))
		header.Size = int64(len(content))
		require.NoError(t, to.WriteHeader(header))
		_, err = io.WriteString(to, content)
		require.NoError(t, err)
	}
	require.NoError(t, to.Close())
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

func TestAnImportedSessionGoesOnWithItsHistoryFilesAndModel(t *testing.T) {
	c := suite.Parallel(t)
	elsewhere := suite.Alone(t)
	const key = "sk-never-exported"
	for _, c := range []*scenario.Case{c, elsewhere} {
		c.SetKey("keys", key)
		c.Agent("a", chainOf(c, "", v1alpha1.APIMessages), scenario.KeyFrom("keys"))
	}
	original := c.Session("original", "a", func(spec *sessionSpec) { spec.Providers = []string{"second", "first"} })
	original.Shell(`mkdir -p d/empty; echo 'echo ran' > d/run; chmod 755 d/run; ln -s /usr/bin/python3 python; ` +
		`touch "$(printf 'caf\351')"; echo secret > ~/home`)
	c.Script("second", c.Held("unfinished"))
	running := original.Send("Never mind.")
	c.AwaitRequest("second", 3)
	archive := exported(original)
	rewritten(t, archive, func(header *tar.Header, content string) string {
		assert.NotContains(t, content, key, header.Name)
		assert.NotContains(t, header.Name, "home")
		return content
	})

	_, err := elsewhere.Parley("").Import(c.Context(), bytes.NewReader(archive), parley.ImportOptions{Name: "copy"})
	require.NoError(t, err)
	copied := &scenario.Session{Case: elsewhere, Name: "copy"}
	got := copied.Get().Status
	assert.Equal(t, original.Completed("turn-1"), got.Turn("turn-1"))
	assert.Equal(t, v1alpha1.TurnCancelled, got.Turn(running).Phase)
	assert.Equal(t, original.Transcript(), copied.Transcript()[:5])

	result, err := copied.Handle().Ask(c.Context(), "run: d/run; readlink python; ls -A . d | wc -l")
	require.NoError(t, err)
	assert.Equal(t, "ran\n/usr/bin/python3\n8\n", result.Output)
	assert.Equal(t, "second", result.Provider)
	assert.Contains(t, elsewhere.AwaitRequest("second", 1).Lines()[0], "mkdir -p d/empty")

	// What was imported is on the volume, not only in the runner.
	elsewhere.Delete(copied.Pod())
	_, err = copied.Handle().Ask(c.Context(), "Still there?")
	require.NoError(t, err)
	assert.EqualValues(t, 4, copied.Get().Status.TurnCount)
}

func TestAForkKeepsTheFilesThroughAnAgentThatHasNoWorkspace(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("coder")
	c.Agent("talker", scenario.NoWorkspace)
	s := c.Session("s", "coder")
	s.Shell("echo kept > file")
	first, err := s.Handle().Fork(c.Context(), parley.ImportOptions{Agent: "talker"})
	require.NoError(t, err)
	_, err = first.ListFiles(c.Context(), "")
	assert.ErrorIs(t, err, parley.ErrNotFound)
	require.NoError(t, first.Close(c.Context()))

	second, err := first.Fork(c.Context(), parley.ImportOptions{Agent: "coder"})
	require.NoError(t, err)
	result, err := second.Ask(c.Context(), "run: cat file; rm file")
	require.NoError(t, err)
	assert.Equal(t, "kept\n", result.Output)
	assert.Equal(t, "kept\n", fileOf(s, "file"), "the original is untouched")
}

func TestABadArchiveIsRefusedWhole(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	original := c.Session("original", "a")
	original.Shell("echo 1 > a; ln -s .. link; echo 2 > z")
	good := exported(original)
	replace := func(from, to string) []byte {
		return rewritten(t, good, func(_ *tar.Header, content string) string { return strings.Replace(content, from, to, 1) })
	}
	rename := func(name string) []byte {
		return rewritten(t, good, func(header *tar.Header, content string) string {
			header.Name = strings.Replace(header.Name, "workspace/z", name, 1)
			return content
		})
	}

	empty := c.Session("empty", "a")
	empty.AwaitBound()
	for says, archives := range map[string][][]byte{
		"cut short":         {good[:len(good)/2], good[:len(good)-1]},
		"not a gzipped tar": {[]byte("apiVersion: v1"), nil},
		"newer version": {
			replace(`"version":2`, `"version":4`), replace(`"journalFormat":3`, `"journalFormat":4`),
			replace(`"kind":"tool_started"`, `"kind":"hologram"`),
		},
		"escapes":               {rename("workspace/../state/z"), rename("workspace//z"), rename("workspace/link/z")},
		"outside the journal":   {rename("/z"), rename("../z")},
		"Parley never writes":   {replace(`"input":10`, `"input":-1000`), replace(`"reason":"Done"`, `"reason":"Bored"`)},
		"missing or unreadable": {replace(`"seq":3,`, `"seq":4,`)},
		"contradict each other": {replace(`"chain":{"providers"`, `"chain":{"others"`)},
		"not in progress":       {replace(`"turn":"turn-1","kind":"turn_started"`, `"turn":"other","kind":"turn_started"`)},
	} {
		for _, archive := range archives {
			code, body := c.Fetch(c.Request(http.MethodPost, empty.LivePath("proxy/import"), bytes.NewReader(archive)), "")
			assert.Equal(t, http.StatusBadRequest, code, body)
			assert.Contains(t, body, says)
		}
	}
	assert.Empty(t, empty.Transcript())
	c.Until("the staged files to go", func() bool { _, body := empty.Live("files/"); return body == "{\"entries\":[]}\n" })

	_, err := c.Parley("").Import(c.Context(), bytes.NewReader(good[:len(good)-1]), parley.ImportOptions{Name: "never"})
	assert.ErrorIs(t, err, parley.ErrInvalid)
	assert.False(t, c.Exists("never", &v1alpha1.AgentSession{}))

	code, body := c.Fetch(c.Request(http.MethodPost, empty.LivePath("proxy/import"), bytes.NewReader(good)), "")
	require.Equal(t, http.StatusOK, code, body)
	code, _ = c.Fetch(c.Request(http.MethodPost, empty.LivePath("proxy/import"), bytes.NewReader(good)), "")
	assert.Equal(t, http.StatusConflict, code)
}

// The archive in testdata is of a released format. It is never made again, and must import for ever.
func TestAnArchiveOfFormat1ImportsWhole(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("careful")
	archive, err := os.Open("testdata/archive-v1.tar.gz")
	require.NoError(t, err)
	defer archive.Close()
	session, err := c.Parley("").Import(c.Context(), archive, parley.ImportOptions{Name: "s"})
	require.NoError(t, err)
	s := &scenario.Session{Case: c, Name: "s"}

	assert.Len(t, s.Transcript(), 18)
	assert.Equal(t, "0.00042", s.Get().Status.Usage.Cost)
	assert.Subset(t, typesOf(s.Events(parley.LogOptions{})),
		[]live.EventType{live.ApprovalDecided, live.PluginAfterTurn, live.ProviderChanged})
	edit, err := session.Turn("edit").Result(c.Context())
	require.NoError(t, err)
	assert.Contains(t, edit.Files[1].Diff, "+more")
	assert.Equal(t, "hello\nmore\n", s.Shell("cat link"))
}

package envtest

import (
	"archive/tar"
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	parley "parley.dev/parley/client"
	"parley.dev/parley/test/scenario"
)

// halfDigest is that of "half".
const halfDigest = "sha256:a11ae06469c63740d7b0ecf802f282a0d46e94f31a654dfcd3c0dc6dc277f904"

func breakingAfterHalf() io.Reader {
	return io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrClosedPipe))
}

func downloaded(c *scenario.Case, session *parley.Session, digest string) string {
	content, err := session.OpenAttachment(c.Context(), digest)
	require.NoError(c.T, err)
	defer content.Close()
	data, err := io.ReadAll(content)
	require.NoError(c.T, err)
	return string(data)
}

// tarOf returns a tar of entries, each of whose files holds "new".
func tarOf(t *testing.T, entries ...tar.Header) []byte {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, header := range entries {
		content := ""
		if header.Typeflag == tar.TypeReg {
			content = "new"
		}
		header.Size = int64(len(content))
		require.NoError(t, writer.WriteHeader(&header))
		_, err := io.WriteString(writer, content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func TestAnAttachmentSurvivesItsPodAndAForkAndAFalseArchiveIsRefused(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	s := c.Session("s", "a", idleAfterASecond)
	const text = "<script>the log</script>"
	s.AwaitSleep()
	log, err := s.Handle().Attach(c.Context(), "build.log", strings.NewReader(text))
	require.NoError(t, err, "an upload wakes the session")
	c.Delete(s.Pod())
	c.Until("the pod to be replaced", func() bool {
		return !slices.ContainsFunc(s.Pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	})
	_, err = s.Handle().Attach(c.Context(), "unnamed", strings.NewReader("half"))
	require.NoError(t, err)

	turn := v1alpha1.Turn{Name: "look", Prompt: "See what is attached.", Attachments: []v1alpha1.Attachment{log}}
	sent, err := s.Handle().Send(c.Context(), turn)
	require.NoError(t, err)
	_, err = sent.Wait(c.Context())
	require.NoError(t, err)
	result, err := sent.Result(c.Context())
	require.NoError(t, err)
	assert.Equal(t, []live.Attachment{{Name: log.Name, Digest: log.Digest, MediaType: "text/plain", Size: 24}}, result.Attachments)
	turn.Attachments = []v1alpha1.Attachment{{Name: "lost", Digest: "sha256:" + strings.Repeat("0", 64)}}
	_, err = s.Handle().Send(c.Context(), turn)
	require.ErrorIs(t, err, parley.ErrNameReused)
	turn.Name = "lost"
	s.Edit(func(spec *sessionSpec) { spec.Turns = append(spec.Turns, turn) })
	assert.Contains(t, s.Finished("lost").Message, `does not have attachment "lost"`)

	// A copy has the same idleTimeout, and must not be on its way to sleep when its import begins.
	s.Edit(scenario.StayAwake)
	fork, err := s.Handle().Fork(c.Context(), parley.ImportOptions{})
	require.NoError(t, err)
	assert.Equal(t, text, downloaded(c, fork, log.Digest))
	_, err = fork.OpenAttachment(c.Context(), halfDigest)
	require.ErrorIs(t, err, parley.ErrNotFound, "no turn names it")
	result, err = fork.Ask(c.Context(), "run: cat ../attachments/*/build.log")
	require.NoError(t, err)
	assert.Equal(t, text, result.Output)

	archive := exported(s)
	for says, change := range map[string][2]string{
		"do not have that digest":      {text, strings.ToUpper(text)},
		"its journal says":             {`"size":24`, `"size":2`},
		"a value that Parley never":    {`"name":"build.log"`, `"name":"../build.log"`},
		"it lacks attachment":          {log.Digest, halfDigest},
		"that was never described":     {`,"mediaType":"text/plain","size":24`, ``},
		"outside the journal and the ": {`"version":3`, `"version":2`},
	} {
		altered := rewritten(t, archive, func(_ *tar.Header, content string) string {
			return strings.ReplaceAll(content, change[0], change[1])
		})
		_, err := c.Parley("").Import(c.Context(), bytes.NewReader(altered), parley.ImportOptions{})
		require.ErrorIs(t, err, parley.ErrInvalid, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestAnUploadIsWholeOrRefusedAndNeedsItsRight(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a")
	for _, role := range []string{"viewer", "user"} {
		c.MustKubectl("", "create", "rolebinding", role, "--clusterrole=parley-"+role, "--user="+role)
	}
	c.MustKubectl(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: attacher}
rules:
- {apiGroups: [live.parley.dev], resources: [agentsessions/proxy, agentsessions/attachments], verbs: [create]}
`, "apply", "-f", "-")
	c.MustKubectl("", "create", "rolebinding", "attacher", "--role=attacher", "--user=attacher")
	c.Until("the roles to take effect", func() bool { return may(c, "attacher", c.Namespace, "create live.parley.dev/agentsessions/proxy") })
	s := c.Session("s", "a")
	as := func(user string) *parley.Session { return c.Parley(user).Session("s") }

	large := make([]byte, live.MaxAttachmentBytes+1)
	largest, err := as("user").Attach(c.Context(), "largest", bytes.NewReader(large[1:]))
	require.NoError(t, err, "the session is only starting")
	assert.Len(t, downloaded(c, as("viewer"), largest.Digest), live.MaxAttachmentBytes)
	_, err = as("user").Attach(c.Context(), "stream", bytes.NewBuffer(large))
	require.ErrorIs(t, err, parley.ErrInvalid)
	require.ErrorContains(t, err, "at most 32 MiB")
	_, err = as("user").Attach(c.Context(), "cut", breakingAfterHalf())
	require.ErrorIs(t, err, io.ErrClosedPipe)
	for query, want := range map[string]int{"size=8": 400, "size=3": 400, "digest=" + largest.Digest: 400, "size=33554433": 413} {
		code, answer := c.Fetch(c.Request(http.MethodPost, s.LivePath("proxy/attachments?"+query), strings.NewReader("half")), "user")
		assert.Equal(t, want, code, answer)
	}
	_, err = as("user").OpenAttachment(c.Context(), halfDigest)
	require.ErrorIs(t, err, parley.ErrNotFound)

	page, err := as("attacher").Attach(c.Context(), "page.html", strings.NewReader("<html>"))
	require.NoError(t, err)
	response := c.Open(c.Request(http.MethodGet, s.LivePath("proxy/attachments/"+page.Digest), nil), "viewer")
	defer response.Body.Close()
	for header, want := range map[string]string{
		"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff", "Content-Disposition": "attachment",
	} {
		assert.Equal(t, want, response.Header.Get(header))
	}
	_, err = as("attacher").OpenAttachment(c.Context(), page.Digest)
	require.ErrorIs(t, err, parley.ErrForbidden)
	require.ErrorIs(t, as("attacher").WriteFile(c.Context(), "a", strings.NewReader("a"), 0o644), parley.ErrForbidden)
	require.NoError(t, as("user").WriteFile(c.Context(), "a", strings.NewReader("a"), 0o644))
	_, err = as("viewer").Attach(c.Context(), "a", strings.NewReader("a"))
	require.ErrorIs(t, err, parley.ErrForbidden)
	_, err = as("viewer").OpenFile(c.Context(), "a")
	require.ErrorIs(t, err, parley.ErrForbidden, "the right to proxy opens no other route")
	require.ErrorIs(t, as("viewer").Export(c.Context(), io.Discard), parley.ErrForbidden)

	require.NoError(t, s.Handle().Close(c.Context()))
	_, err = as("user").Attach(c.Context(), "late", strings.NewReader("late"))
	require.ErrorIs(t, err, parley.ErrClosed)
	assert.Equal(t, "<html>", downloaded(c, as("viewer"), page.Digest))
}

func TestACopyIsWholeOrNothingAndNoChangeOfTheNextTurn(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("coder")
	c.Agent("talker", scenario.NoWorkspace)
	s := c.Session("s", "coder")
	script := "#!/bin/sh\necho ran\n" + strings.Repeat("# padding\n", 60_000)
	require.NoError(t, s.Handle().WriteFile(c.Context(), "/workspace/app/bin/run", bytes.NewBufferString(script), 0o555))
	require.NoError(t, s.Handle().WriteFile(c.Context(), "app/empty", strings.NewReader(""), 0o600))
	file := tar.Header{Typeflag: tar.TypeReg, Name: "./bin/file", Mode: 0o4640}
	require.NoError(t, s.Handle().Unpack(c.Context(), "app", bytes.NewReader(tarOf(t, file,
		tar.Header{Typeflag: tar.TypeLink, Name: "hard", Linkname: "./bin/file"},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "out", Linkname: "../../home"}))))

	whole := tarOf(t, file)
	for says, body := range map[string][]byte{
		"cut short":           whole[:1024],
		"cut short in":        whole[:513],
		"not a whole":         []byte("no tar"),
		"goes on after":       bytes.Repeat(whole, 2),
		"leads out":           tarOf(t, file, tar.Header{Typeflag: tar.TypeReg, Name: "../up"}),
		"not a file":          tarOf(t, file, tar.Header{Typeflag: tar.TypeFifo, Name: "pipe"}),
		"escapes from parent": tarOf(t, tar.Header{Typeflag: tar.TypeSymlink, Name: "bin", Linkname: "/tmp"}, file),
	} {
		err := s.Handle().Unpack(c.Context(), "", bytes.NewReader(body))
		require.ErrorIs(t, err, parley.ErrInvalid, says)
		assert.ErrorContains(t, err, says)
	}
	require.ErrorIs(t, s.Handle().WriteFile(c.Context(), "app/bin/run", breakingAfterHalf(), 0o644), io.ErrClosedPipe)
	require.ErrorContains(t, s.Handle().WriteFile(c.Context(), "app/out/a", strings.NewReader("a"), 0o644), "outside /workspace")
	require.ErrorContains(t, s.Handle().WriteFile(c.Context(), "app", strings.NewReader("a"), 0o644), "is a folder")

	// No tool has run, so only the copy says that there are files to carry.
	s.Edit(scenario.SwitchTo("talker"))
	s.AwaitBound()
	fork, err := s.Handle().Fork(c.Context(), parley.ImportOptions{Agent: "coder"})
	require.NoError(t, err)
	require.NoError(t, fork.WriteFile(c.Context(), "late", strings.NewReader("late"), 0o644))
	result, err := fork.Ask(c.Context(), "run: ls; app/bin/run; cd app; stat -c '%a %s' bin/run bin/file hard empty")
	require.NoError(t, err)
	assert.Equal(t, "app\nlate\nran\n555 600019\n640 3\n640 3\n600 0\n", result.Output)
	assert.Empty(t, result.Files)
}

func TestAttachmentsCountTowardWhatEtcdCanStore(t *testing.T) {
	c := suite.Parallel(t)
	c.Agent("a", scenario.NoWorkspace)
	turn := v1alpha1.Turn{
		Name: "one", Prompt: storedAs(v1alpha1.MaxStoredTurnBytes - 1000),
		Attachments: []v1alpha1.Attachment{{Name: strings.Repeat("<", 200), Digest: halfDigest}},
	}
	session := &v1alpha1.AgentSession{ObjectMeta: c.Meta("s"), Spec: sessionSpec{AgentRef: v1alpha1.AgentRef{Name: "a"}}}
	session.Spec.Turns = []v1alpha1.Turn{turn}
	require.ErrorContains(t, c.Client.Create(c.Context(), session), "may take 1216 KiB")
	_, err := c.Parley("").Session("s").Send(c.Context(), turn)
	assert.ErrorContains(t, err, "the limit is 1216 KiB")

	// The check of a full inbox stays within the API server's budget for a policy.
	files := slices.Repeat([]v1alpha1.Attachment{{Name: strings.Repeat("x", 255), Digest: halfDigest}}, live.MaxAttachments)
	session.Spec.Turns = nil
	for i := range 64 {
		session.Spec.Turns = append(session.Spec.Turns,
			v1alpha1.Turn{Name: strconv.Itoa(i), Prompt: strings.Repeat("x", 7000), Attachments: files})
	}
	require.NoError(t, c.Client.Create(c.Context(), session, client.DryRunAll))
}

package hibernation

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localsuite"
	"parley.dev/parley/test/scenario"
)

var pluginFolder = sync.OnceValues(func() (string, error) { return localsuite.BuildPlugin(cluster) })

// verb is a run of the plugin. Its standard error is a file, which can be read while it runs.
type verb struct {
	*scenario.Case
	cmd    *exec.Cmd
	stdout bytes.Buffer
	stderr string
}

func startVerb(c *scenario.Case, args ...string) *verb {
	c.T.Helper()
	folder, err := pluginFolder()
	require.NoError(c.T, err)
	v := &verb{Case: c, stderr: filepath.Join(c.T.TempDir(), "stderr")}
	stderr, err := os.Create(v.stderr)
	require.NoError(c.T, err)
	defer stderr.Close()
	args = append([]string{"--kubeconfig", cluster.Kubeconfig, "-n", c.Namespace}, args...)
	v.cmd = exec.CommandContext(c.Context(), filepath.Join(folder, "kubectl-parley"), args...)
	v.cmd.Stdin, v.cmd.Stdout, v.cmd.Stderr = strings.NewReader("piped"), &v.stdout, stderr
	require.NoError(c.T, v.cmd.Start())
	return v
}

func (v *verb) notes() string {
	notes, err := os.ReadFile(v.stderr)
	require.NoError(v.T, err)
	return string(notes)
}

func (v *verb) output() string {
	v.T.Helper()
	err := v.cmd.Wait()
	require.NoError(v.T, err, v.notes())
	return v.stdout.String()
}

func TestThePluginShowsAHibernatedSessionAndItsHistoryWithoutWakingIt(t *testing.T) {
	c := suite.Parallel(t)
	s := hibernated(c)
	before := s.Get().Status.Hibernation
	for name, shows := range map[string]string{"logs": writeNote, "transcript": writeNote, "summary": "vents", "diff": "+kept"} {
		assert.Contains(t, startVerb(c, name, "s").output(), shows, name)
	}
	assert.Contains(t, startVerb(c, "list").output(), " Idle,Hibernated ")
	assert.Equal(t, before, s.Get().Status.Hibernation)
}

func TestAVerbThatNeedsTheVolumeShowsTheRestore(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args   []string
		prints string
	}{
		"send":   {[]string{"send", "s", "run: cat note"}, "kept"},
		"cp out": {[]string{"cp", "s:note", "-"}, "kept"},
		"cp in":  {[]string{"cp", "-", "s:other"}, ""},
		"export": {[]string{"export", "s"}, "\x1f\x8b"},
	} {
		t.Run(name, func(t *testing.T) {
			c := suite.Parallel(t)
			s := hibernated(c)
			var running *verb
			held := holdAt(s, "GET", volume, func() { running = startVerb(c, test.args...) })
			c.Until("the progress", func() bool { return strings.Contains(running.notes(), "Restoring the session from the bucket") })
			assert.Contains(t, startVerb(c, "list").output(), ",Waking ")
			held.End()
			assert.Contains(t, running.output(), test.prints)
		})
	}
}

func TestThePluginSetsHibernateAfterAndAdoptsASnapshot(t *testing.T) {
	c := suite.Parallel(t)
	source := hibernated(c, retention(v1alpha1.RetentionRetain)).Get()
	c.Delete(source)
	adopt := []string{"run", "a", "run: cat note", "--name=heir", "--hibernate-after=72h", "--existing-snapshot=" + string(source.UID)}
	assert.Contains(t, startVerb(c, adopt...).output(), "kept")

	startVerb(c, "fork", "heir", "--name=fork").output()
	storage := (&scenario.Session{Case: c, Name: "fork"}).Get().Spec.Storage
	assert.Equal(t, 72*time.Hour, storage.HibernateAfter.Duration)
	assert.Empty(t, storage.ExistingSnapshot)

	unknown := startVerb(c, "run", "a", "Go.", "--existing-snapshot=01234567-89ab-cdef-0123-456789abcdef")
	require.Error(t, unknown.cmd.Wait())
	assert.Contains(t, unknown.notes(), v1alpha1.ReasonSnapshotLost)
}

func TestConsole(t *testing.T) {
	suite.Parallel(t)
	folder, err := pluginFolder()
	require.NoError(t, err)
	// A restore from a folder of the bucket waits for as long as a request for that folder stays open.
	holder := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		held := store.Hold("GET", strings.TrimPrefix(r.URL.Path, "/"), volume)
		defer held.End()
		assert.NoError(t, http.NewResponseController(w).Flush())
		<-r.Context().Done()
	}))
	localsuite.Playwright(t, cluster, folder, []string{"HOLD_RESTORE_URL=" + holder}, "--project=hibernation")
}

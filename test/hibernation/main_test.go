// Package hibernation tests a session's way to the bucket and back, on a local cluster whose manager has a real S3 server.
package hibernation

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/test/localcluster"
	"parley.dev/parley/test/localsuite"
	"parley.dev/parley/test/scenario"
	"parley.dev/parley/test/seaweed"
)

var (
	cluster *localcluster.Cluster
	suite   *scenario.Suite
	// store takes faults for the manager's requests, and objects reaches the bucket past them.
	store   *seaweed.Server
	objects *blob.Bucket
)

type (
	agentSpec   = v1alpha1.AgentSpec
	sessionSpec = v1alpha1.AgentSessionSpec
	status      = v1alpha1.AgentSessionStatus
)

func TestMain(m *testing.M) {
	var err error
	if store, err = seaweed.Start(context.Background(), seaweed.Options{}); err != nil {
		panic(err)
	}
	defer store.Stop()
	objects = store.Objects("")
	options := localcluster.Options{ManagerEnv: store.Env(), ManagerFlags: []string{"-snapshot-url=" + store.URL(""), "-snapshot-grace=2s"}}
	localsuite.Main(12, options, func(local *localsuite.Local) error {
		cluster, suite = local.Cluster, local.Suite
		local.Run(m)
		return nil
	})
}

const writeNote = "echo kept > note"

// withNote has a session write a file, in two calls of the model.
func withNote(s *scenario.Session) *scenario.Session {
	s.T.Helper()
	s.Shell(writeNote)
	return s
}

func stillHasItsNote(s *scenario.Session) {
	s.T.Helper()
	assert.Equal(s.T, "kept\n", s.Shell("cat note"))
}

// hibernated returns the session "s" of the Agent "a", which is in the bucket with its note.
func hibernated(c *scenario.Case, changes ...func(*sessionSpec)) *scenario.Session {
	c.T.Helper()
	c.Agent("a")
	s := withNote(c.Session("s", "a", changes...))
	s.Hibernate()
	return s
}

func volumeOf(s *scenario.Session) string {
	s.T.Helper()
	volume, err := cluster.VolumeOf(s.T.Context(), s.Key(s.Get().Status.ClaimName))
	require.NoError(s.T, err)
	return volume
}

// folderOf is the prefix of a session's keys.
func folderOf(session *v1alpha1.AgentSession) string {
	return session.Namespace + "/" + string(session.UID) + "/"
}

func keys(c *scenario.Case, prefix string) (keys []string) {
	c.T.Helper()
	for listed := objects.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := listed.Next(c.T.Context())
		if errors.Is(err, io.EOF) {
			return keys
		}
		require.NoError(c.T, err)
		keys = append(keys, object.Key)
	}
}

// snapshotKeys lists the objects of all the snapshots in a session's folder.
func snapshotKeys(c *scenario.Case, session *v1alpha1.AgentSession) []string {
	c.T.Helper()
	folder := folderOf(session)
	return slices.DeleteFunc(keys(c, folder), func(key string) bool { return !strings.Contains(strings.TrimPrefix(key, folder), "/") })
}

// during ends a fault with the test, at the latest.
func during(c *scenario.Case, fault *seaweed.Fault) *seaweed.Fault {
	c.T.Cleanup(fault.End)
	return fault
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

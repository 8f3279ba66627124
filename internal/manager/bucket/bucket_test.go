package bucket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"

	"parley.dev/parley/test/seaweed"
)

func TestMain(m *testing.M) {
	code := m.Run()
	seaweed.StopShared()
	os.Exit(code)
}

// stored is a snapshot of two chunks and a bit, below a prefix of its own.
type stored struct {
	*Bucket
	t        *testing.T
	server   *seaweed.Server
	prefix   string
	direct   *blob.Bucket
	data     []byte
	manifest *Manifest
}

func store(t *testing.T) *stored {
	t.Parallel()
	s := &stored{t: t, server: seaweed.Shared(t), prefix: strings.ReplaceAll(t.Name(), "/", "-") + "/", data: make([]byte, 2*chunkBytes+1000)}
	s.Bucket, s.direct = New(s.server.Proxied(s.prefix)), s.server.Objects(s.prefix)
	s.pause = time.Millisecond
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.data)
	s.manifest = &Manifest{Namespace: "team", Session: "uid", ID: "first"}

	puts, posts := s.server.Count(http.MethodPut, s.prefix), s.server.Count(http.MethodPost, s.prefix)
	var err error
	s.manifest.Volume, err = s.Write(t.Context(), s.manifest, "volume", bytes.NewReader(s.data))
	require.NoError(t, err)
	require.NoError(t, s.Commit(t.Context(), s.manifest))
	require.Equal(t, []int{4, 0}, []int{puts.Hits(), posts.Hits()}, "one request for each chunk and the manifest, and no multipart upload")
	return s
}

func (s *stored) chunk(n int) string { return s.manifest.Volume.key(s.manifest, n) }

func (s *stored) read() ([]byte, error) {
	reader := s.Read(s.t.Context(), s.manifest, s.manifest.Volume)
	defer reader.Close()
	return io.ReadAll(reader)
}

func (s *stored) readRange(offset, length int64) ([]byte, error) {
	return s.ReadRange(s.t.Context(), s.manifest, s.manifest.Volume, offset, length)
}

func (s *stored) requireIntact() {
	read, err := s.read()
	require.NoError(s.t, err)
	require.True(s.t, bytes.Equal(s.data, read))
	read, err = s.readRange(chunkBytes-500_000, 1_000_000)
	require.NoError(s.t, err)
	require.True(s.t, bytes.Equal(s.data[chunkBytes-500_000:chunkBytes+500_000], read))
}

func (s *stored) assertUnavailable(err error, says string) {
	s.t.Helper()
	require.ErrorContains(s.t, err, says)
	assert.NotErrorIs(s.t, err, ErrMissing)
	assert.NotErrorIs(s.t, err, ErrDamaged)
	assert.NotRegexp(s.t, "://|127.0.0.1|"+s.server.AccessKey+"|"+s.server.SecretKey, err.Error())
	assert.Less(s.t, len(err.Error()), 200)
}

func TestASnapshotIsReadBackAndThenDeletedWhole(t *testing.T) {
	s := store(t)
	s.requireIntact()
	latest, err := s.Latest(t.Context(), s.manifest.Folder())
	require.NoError(t, err)
	assert.Equal(t, s.manifest, latest)

	for range 2 {
		require.NoError(t, s.Delete(t.Context(), s.manifest.Folder(), s.manifest.ID))
	}
	_, err = s.direct.List(nil).Next(t.Context())
	require.ErrorIs(t, err, io.EOF)
	_, err = s.Manifest(t.Context(), "team", s.manifest.Status())
	require.ErrorIs(t, err, ErrMissing)
	_, err = s.read()
	assert.ErrorIs(t, err, ErrMissing)
}

func TestAPartIsReadByTheSizeOfChunkThatItRecords(t *testing.T) {
	s := store(t)
	s.manifest.Volume = Part{Name: "other", Bytes: 5, ChunkBytes: 3, Chunks: []string{digestOf([]byte("abc")), digestOf([]byte("de"))}}
	require.NoError(t, s.put(t.Context(), s.chunk(0), []byte("abc")))
	require.NoError(t, s.put(t.Context(), s.chunk(1), []byte("de")))
	read, err := s.readRange(2, 3)
	require.NoError(t, err)
	assert.Equal(t, "cde", string(read))

	for _, size := range []int64{-1, 0, 1, 5} {
		s.manifest.Volume.ChunkBytes = size
		_, err := s.read()
		assert.ErrorIs(t, err, ErrDamaged, size)
	}
}

func TestAChunkThatWasChangedIsDamaged(t *testing.T) {
	s := store(t)
	for _, size := range []int{0, 100, chunkBytes - 1, chunkBytes + 1} {
		require.NoError(t, s.direct.WriteAll(t.Context(), s.chunk(0), s.data[:size], nil))
		_, err := s.read()
		require.ErrorIs(t, err, ErrDamaged, size)
		_, err = s.readRange(chunkBytes-10, 10)
		require.ErrorIs(t, err, ErrDamaged, size)
	}
	require.NoError(t, s.direct.WriteAll(t.Context(), s.chunk(0), s.data[1:chunkBytes+1], nil))
	assert.ErrorIs(t, s.Commit(t.Context(), s.manifest), ErrDamaged)
}

func TestACutDownloadResumesAtItsOffset(t *testing.T) {
	s := store(t)
	cuts := s.server.CutDownloads(s.prefix, 300_000)
	s.requireIntact()
	assert.Greater(t, cuts.Hits(), len(s.data)/300_000)
}

func TestADownloadThatGetsNowhereEndsAndIsNotDamage(t *testing.T) {
	s := store(t)
	cuts := s.server.CutDownloads(s.prefix, 0)
	_, err := s.read()
	s.assertUnavailable(err, "connection to the bucket")
	assert.Equal(t, maxAttempts, cuts.Hits())
	_, err = s.Manifest(t.Context(), "team", s.manifest.Status())
	s.assertUnavailable(err, "connection to the bucket")
}

func TestARequestThatHangsEndsByItself(t *testing.T) {
	s := store(t)
	s.timeout = 200 * time.Millisecond
	ctx, folder := t.Context(), s.manifest.Folder()
	for _, hang := range []func() *seaweed.Fault{
		func() *seaweed.Fault { return s.server.StallDownloads(s.prefix, 0) },
		func() *seaweed.Fault { return s.server.Hold("", s.prefix, "") },
	} {
		hang()
		_, err := s.read()
		s.assertUnavailable(err, "in time")
		_, err = s.Manifest(ctx, "team", s.manifest.Status())
		s.assertUnavailable(err, "in time")
		_, err = s.Snapshots(ctx, folder)
		s.assertUnavailable(err, "in time")
	}
	s.assertUnavailable(s.PutRecord(ctx, folder, Record{}), "in time")
	s.assertUnavailable(s.Delete(ctx, folder, s.manifest.ID), "in time")
}

func TestAStalledDownloadResumes(t *testing.T) {
	s := store(t)
	s.timeout = 2 * time.Second
	s.server.StallDownloads(s.prefix+s.chunk(0), chunkBytes-1000)
	s.requireIntact()
}

func TestAWriteThatCannotSucceedIsGivenUp(t *testing.T) {
	for says, fail := range map[string]func(*seaweed.Server, string) *seaweed.Fault{
		"507 XMinioStorageFull": (*seaweed.Server).Full,
		"volume-000000":         (*seaweed.Server).Away,
		"second":                func(s *seaweed.Server, prefix string) *seaweed.Fault { return s.CutUploads(prefix, 1000) },
	} {
		t.Run(says, func(t *testing.T) {
			s := store(t)
			fault := fail(s.server, s.prefix)
			s.manifest.ID = "second"
			_, err := s.Write(t.Context(), s.manifest, "volume", bytes.NewReader(s.data))
			s.assertUnavailable(err, says)
			assert.GreaterOrEqual(t, fault.Hits(), maxAttempts)
			assert.LessOrEqual(t, fault.Hits(), 3*maxAttempts)
			exists, err := s.direct.Exists(t.Context(), s.chunk(0))
			require.NoError(t, err)
			assert.False(t, exists)
		})
	}
}

// Google's driver reports a 403 as this test's 404 is reported.
func TestAnObjectThatIsListedIsNeverMissing(t *testing.T) {
	s := store(t)
	s.server.RefuseObjects(s.prefix, http.StatusNotFound, "NoSuchKey")
	_, err := s.read()
	s.assertUnavailable(err, "404")
	s.assertUnavailable(s.Delete(t.Context(), s.manifest.Folder(), s.manifest.ID), "404")
}

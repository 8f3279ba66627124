package attachment

import (
	"bytes"
	"image"
	"image/png"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
)

func put(t *testing.T, s *Store, content string) conversation.Attachment {
	stored, err := s.Put(strings.NewReader(content))
	require.NoError(t, err)
	return stored
}

func namesIn(t *testing.T, s *Store) (names []string) {
	entries, err := os.ReadDir(s.Dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestAFileIsDescribedFromAllOfItsBytes(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 3, 2))))
	const pdf = "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Count 7/Kids[3 0 R]/Type /Pages>>endobj\n" +
		"3 0 obj<</Type/Pages/Parent 2 0 R/Count 4>>endobj\n4 0 obj<</Type/Outlines/Count 9>>endobj\n"
	s, long := &Store{Dir: t.TempDir()}, strings.Repeat("é", 10_000)
	for content, want := range map[string]conversation.Attachment{
		picture.String(): {MediaType: conversation.PNG, Width: 3, Height: 2},
		pdf:              {MediaType: conversation.PDF, Pages: 7},
		pdf + "2 0 obj\n<< /Type /Pages /Count 5 >>\nendobj":     {MediaType: conversation.PDF, Pages: 5},
		pdf + "2 0 obj\n<< /Type /Pages /Count 8 0 R >>\nendobj": {MediaType: conversation.PDF},
		"":                      {MediaType: conversation.Text},
		"\x1b[31mred\x1b[0m":    {MediaType: conversation.Text},
		"<svg onload='run()'/>": {MediaType: conversation.Text},
		"\xff\xfeh\x00i\x00":    {MediaType: conversation.Text},
		"x" + long:              {MediaType: conversation.Text},
		long + "caf\xe9":        {MediaType: conversation.Binary},
		long + "\x00":           {MediaType: conversation.Binary},
		picture.String()[:12]:   {MediaType: conversation.Binary},
	} {
		got := put(t, s, content)
		want.Size, want.Digest = int64(len(content)), got.Digest
		assert.Equal(t, want, got, "%.40q", content)
		kept, err := (&Store{Dir: s.Dir}).Describe(got.Digest)
		require.NoError(t, err)
		assert.Equal(t, want, kept)
	}
}

func TestAFileThatIsRefusedLeavesNothing(t *testing.T) {
	cut := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	for _, refused := range []struct {
		store   *Store
		content io.Reader
		want    error
	}{
		{&Store{}, cut, io.ErrUnexpectedEOF},
		{&Store{}, bytes.NewReader(make([]byte, live.MaxAttachmentBytes+1)), ErrTooLarge},
		{&Store{Headroom: math.MaxInt64}, strings.NewReader("a"), ErrFull},
		{&Store{MaxBytes: 3}, strings.NewReader("four"), ErrFull},
	} {
		refused.store.Dir = t.TempDir()
		_, err := refused.store.Put(refused.content)
		require.ErrorIs(t, err, refused.want)
		assert.Empty(t, namesIn(t, refused.store))
	}
}

func TestTheLimitOnAllFilesCountsWhatIsKept(t *testing.T) {
	dir := t.TempDir()
	put(t, &Store{Dir: dir}, "1111")
	s := &Store{Dir: dir, MaxBytes: 8}
	put(t, s, "1111")
	put(t, s, "2222")
	_, err := s.Put(strings.NewReader("3"))
	require.ErrorIs(t, err, ErrFull)
	require.NoError(t, s.Collect(time.Now().Add(2*live.UploadLifetime), nil))
	put(t, s, "88888888")
}

func TestEveryNameLeadsToItsOwnBytes(t *testing.T) {
	s := &Store{Dir: t.TempDir()}
	for _, content := range []string{"one", "two"} {
		digest := put(t, s, content).Digest
		for _, name := range []string{"a.txt", "a.txt", "-rf $(x)", strings.Repeat("界", 251) + ".png", "../../up", "..", ""} {
			ref := conversation.FileRef{Name: name, Digest: digest}
			require.NoError(t, s.Link(ref), name)
			got, err := os.ReadFile(s.Path(ref))
			require.NoError(t, err)
			assert.Equal(t, content, string(got))
			assert.Equal(t, s.Dir, filepath.Dir(filepath.Dir(s.Path(ref))))
			assert.True(t, utf8.ValidString(s.Path(ref)))
			assert.Equal(t, strings.HasSuffix(name, ".png"), strings.HasSuffix(s.Path(ref), ".png"))
		}
	}
}

func TestOnlyOldUploadsThatNothingNamesAreCollected(t *testing.T) {
	s, now := &Store{Dir: t.TempDir()}, time.Now()
	digests := map[string]string{}
	for _, name := range []string{"old", "repeated", "pending", "recorded"} {
		digests[name] = put(t, s, name).Digest
		require.NoError(t, os.Chtimes(s.blob(digests[name]), now, now.Add(-live.UploadLifetime)))
	}
	put(t, s, "repeated")
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, partialPrefix+"left"), nil, 0o600))
	arriving, err := s.Receive(strings.NewReader("arriving"))
	require.NoError(t, err)
	uses := map[string]Use{digests["pending"]: Pending, digests["recorded"]: Recorded}

	require.NoError(t, s.Collect(now, uses))
	_, err = s.Describe(digests["old"])
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, arriving.Commit())
	assert.Len(t, namesIn(t, s), 8, "four files, each with its description")
	assert.False(t, s.Expiry().IsZero())

	delete(uses, digests["pending"])
	require.NoError(t, s.Collect(now.Add(2*live.UploadLifetime), uses))
	_, err = s.Describe(digests["recorded"])
	require.NoError(t, err)
	assert.Len(t, namesIn(t, s), 2)
	assert.Zero(t, s.Expiry(), "nothing is left to wait for")
}

func TestCopiesShareTheLimitWithAttachments(t *testing.T) {
	s := &Store{Dir: t.TempDir(), MaxBytes: 8}
	put(t, s, "111")
	require.NoError(t, s.Charge(3))
	require.ErrorIs(t, s.Charge(3), ErrFull)
	require.NoError(t, s.Charge(-3))
	put(t, s, "55555")
}

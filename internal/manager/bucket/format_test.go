package bucket

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/memblob"

	"parley.dev/parley/api/v1alpha1"
)

// format1 is a bucket as the first release with hibernation writes it, but for the size of a chunk. It is never edited.
var format1 = map[string]string{
	"team/uid.deleted.json":      `{"format":1,"installation":"ours","since":"2027-01-02T03:04:05Z"}`,
	"team/uid/record.json":       `{"format":1,"installation":"ours","name":"s","owner":"alice","retain":true}`,
	"team/uid/id/volume-000000":  "ab",
	"team/uid/id/volume-000001":  "c",
	"team/uid/id/history-000000": "c",
	"team/uid/id/manifest.json": `{"format":1,"namespace":"team","session":"uid","id":"id","owner":"alice",` +
		`"createdAt":"2027-01-02T03:04:05Z","journalID":"journal","journalSeq":9,"volumeSize":"1Gi",` +
		`"volume":{"name":"volume","bytes":3,"chunkBytes":2,"chunks":["fb8e20fc2e4c3f248c60c39bd652f3c1347298bb977b8b4d5903b85055620603",` +
		`"2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6"]},` +
		`"history":{"name":"history","bytes":1,"chunkBytes":2,` +
		`"chunks":["2e7d2c03a9507ae265ecf5b5356885a53393a2029d241394997265a1a25aefc6"]}}`,
}

func TestABucketOfFormat1IsStillRead(t *testing.T) {
	objects, ctx, folder := memblob.OpenBucket(nil), t.Context(), Folder{"team", "uid"}
	for key, text := range format1 {
		require.NoError(t, objects.WriteAll(ctx, key, []byte(text), nil))
	}
	b, at := New(objects), time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

	record, err := b.Record(ctx, folder)
	require.NoError(t, err)
	assert.Equal(t, &Record{Format: 1, Installation: "ours", Name: "s", Owner: "alice", Retain: true}, record)
	mark, err := b.Mark(ctx, folder)
	require.NoError(t, err)
	assert.Equal(t, &Mark{Format: 1, Installation: "ours", Since: at}, mark)

	status := &v1alpha1.Snapshot{
		Session: "uid", ID: "id", Bytes: 4, Digest: "4a82702e3a1858a29f834d5c372af6c4e8d607aba9fc5778717d0e34d4c4235a",
	}
	m, err := b.Manifest(ctx, "team", status)
	require.NoError(t, err)
	assert.Equal(t, status, m.Status())
	assert.Equal(t, []any{"alice", at, "journal", int64(9), "1Gi"}, []any{m.Owner, m.CreatedAt, m.JournalID, m.JournalSeq, m.VolumeSize})
	for want, part := range map[string]Part{"abc": m.Volume, "c": m.History} {
		got, err := io.ReadAll(b.Read(ctx, m, part))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

// Package snapshot is what the manager and a pod say to each other to move a volume to the bucket and back. It is HTTP on
// link.ReadProtocol. The pod makes and reads the bytes, and only the manager reaches the bucket.
package snapshot

import "errors"

// The runner's flags.
const (
	// PackFlag makes a runner that runs no session, and serves only the two parts of a snapshot. Nothing else uses the volume meanwhile.
	PackFlag = "pack"
	// RestoreFlag makes a runner that serves RestoreRoute, and that leaves its journal alone until the link first asks for it.
	RestoreFlag = "restore"
)

// The routes of a runner with PackFlag. Each takes a POST of a Request, and answers 503 until it is ready.
// A whole answer ends with ResultTrailer.
const (
	// VolumeRoute gives the volume, compressed. The manager asks for it first, and never looks inside.
	VolumeRoute = "snapshot/volume"
	// HistoryRoute gives what the live API shows of the journal, in the format of package history.
	HistoryRoute = "snapshot/history"
	// ResultTrailer is the HTTP trailer that has a Result, as JSON in base64.
	ResultTrailer = "Parley-Result"
)

// RestoreRoute is the route of a runner with RestoreFlag. A GET answers 503 until it is ready, and then a Restore.
// A POST of what VolumeRoute gave fills the volume, and answers a Restore.
//
// The journal is put in its place last, once all else is on the disk. So a volume is restored if it has a journal,
// and such a volume is never written over. Whatever an earlier attempt left is removed first.
const RestoreRoute = "snapshot/restore"

// Request says which journal the volume must have.
type Request struct {
	JournalID string `json:"journalID"`
	// JournalSeq is the least that the journal must hold.
	JournalSeq int64 `json:"journalSeq"`
	// Closed has unfinished turns cancelled first, as link.Close would. Otherwise they are a Refusal.
	Closed bool `json:"closed,omitempty"`
}

// Result says what became of a part. With a Refusal, the bytes before it are of no use.
type Result struct {
	JournalID  string   `json:"journalID,omitempty"`
	JournalSeq int64    `json:"journalSeq,omitempty"`
	Refusal    *Refusal `json:"refusal,omitempty"`
}

// Restore is the state of a volume that is to be restored.
type Restore struct {
	// Done is true once the volume has its journal.
	Done    bool     `json:"done,omitempty"`
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Refusal is a failure that trying again would not mend.
type Refusal struct {
	Cause Cause `json:"cause"`
	// Detail completes a sentence, and may name a file. So no resource shows it for a private session.
	Detail string `json:"detail,omitempty"`
}

func (r *Refusal) Error() string { return string(r.Cause) + ": " + r.Detail }

// AsRefusal returns nil for an error that is none.
func AsRefusal(err error) *Refusal {
	refusal, _ := errors.AsType[*Refusal](err)
	return refusal
}

// Cause is the kind of a Refusal.
type Cause string

// The values of Cause.
const (
	// UnfinishedTurn and UndeliveredWrites are what the journal still has to do.
	UnfinishedTurn    Cause = "UnfinishedTurn"
	UndeliveredWrites Cause = "UndeliveredWrites"
	// FileNotCopyable is a file that cannot be read, or could not be made again just as it is.
	FileNotCopyable Cause = "FileNotCopyable"
	// WrongJournal is one that is missing, corrupt, too new, or not the one in the Request.
	WrongJournal Cause = "WrongJournal"
	// VolumeFull, Damaged and TooNew are why a restore fails. So is FileNotCopyable, on a volume that cannot hold a file as it was.
	VolumeFull Cause = "VolumeFull"
	Damaged    Cause = "Damaged"
	TooNew     Cause = "TooNew"
)

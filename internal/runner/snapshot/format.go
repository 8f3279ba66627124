// Package snapshot is the pod's side of hibernation: it packs the volume, and restores it.
//
// The volume's part of a snapshot is a tar in zstd, with zstd's checksum. The tar has
//
//	parley-snapshot-1    an empty file, whose name ends in the format's version
//	state, attachments   the runner's section, in the form of package filetree
//	workspace, home      the sandbox's section
//
// The runner writes to its own folders only as it reads its own section, so nothing that the sandbox sent can land in them.
package snapshot

import (
	"archive/tar"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"parley.dev/parley/internal/idle"
	"parley.dev/parley/internal/protocol/filetree"
	"parley.dev/parley/internal/protocol/snapshot"
	"parley.dev/parley/internal/runner/journal"
	"parley.dev/parley/internal/runner/sandboxclient"
)

const (
	// format must be raised by any change that an older runner would misread. Every format keeps to windowBytes.
	format       = 1
	formatPrefix = "parley-snapshot-"
	windowBytes  = 2 << 20

	// stagedJournal is the journal's name until all else is on the disk.
	stagedJournal = journal.FileName + ".restoring"
)

// Volume is a pod's volume, as the runner reaches it.
type Volume struct {
	StateDir, AttachmentsDir string
	// ReserveBytes are kept for the journal.
	ReserveBytes int64
	Sandbox      *sandboxclient.Client
	Files        *sandboxclient.Files
	Rest         *idle.Rest
}

func (v *Volume) trees() []filetree.Tree {
	return []filetree.Tree{
		{Name: "state", Dir: v.StateDir, LeaveOut: journal.IsScratch, Renamed: map[string]string{journal.FileName: stagedJournal}},
		{Name: "attachments", Dir: v.AttachmentsDir},
	}
}

func compress(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderCRC(true), zstd.WithWindowSize(windowBytes), zstd.WithEncoderConcurrency(1))
}

// decompress reads only while it is read from, so its caller may go on with r at any time.
func decompress(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false))
}

func writeFormat(out *tar.Writer) error {
	return out.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: formatPrefix + strconv.Itoa(format), Mode: 0o444})
}

func checkFormat(in *tar.Reader) error {
	header, err := in.Next()
	if err != nil {
		return refuse(snapshot.Damaged, "its start cannot be read: %v", err)
	}
	number, named := strings.CutPrefix(header.Name, formatPrefix)
	switch version, err := strconv.Atoi(number); {
	case !named || err != nil || version < 1:
		return refuse(snapshot.Damaged, "it does not start with its format")
	case version > format:
		return refuse(snapshot.TooNew, "its files have format %d, and this runner reads up to %d", version, format)
	}
	return nil
}

func refuse(cause snapshot.Cause, detail string, args ...any) error {
	return &snapshot.Refusal{Cause: cause, Detail: fmt.Sprintf(detail, args...)}
}

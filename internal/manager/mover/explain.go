package mover

import (
	"errors"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/manager/bucket"
	"parley.dev/parley/internal/protocol/link"
	"parley.dev/parley/internal/protocol/snapshot"
)

// NewerSnapshotAdvice is for a session whose status names data that is gone. To delete it and start afresh would lose a newer snapshot.
const NewerSnapshotAdvice = "If etcd was restored, the bucket may have a newer snapshot: delete this session, and create one with " +
	"its UID in storage.existingSnapshot."

const (
	maxCauseBytes = 600
	withheld      = "the session is private, and the details may name a file"
	lostAdvice    = "Nothing runs, because finished turns would run again. Put the snapshot back in the bucket. " + NewerSnapshotAdvice
)

var (
	errNoBucket = errors.New("the manager has no -snapshot-url")
	errCluster  = errors.New("reading from the API server failed")
	errStale    = errors.New("is older than the session's status")
)

// explain returns a job's error, which may be nil, as the session's status may show it.
func explain(err error, operation string, private bool) *link.Problem {
	if problem, ok := errors.AsType[*link.Problem](err); ok || err == nil {
		return problem
	}
	cause, refused := err.Error(), snapshot.Cause("")
	if refusal := snapshot.AsRefusal(err); refusal != nil {
		if cause, refused = refusal.Detail, refusal.Cause; private {
			cause = withheld
		}
	}
	cause = clip.Ellipsis(cause, maxCauseBytes)
	if operation == OperationRestore {
		return explainRestore(err, refused, cause)
	}
	switch {
	case refused == snapshot.FileNotCopyable:
		return link.Problemf(v1alpha1.ReasonFileNotCopyable,
			"The session keeps its claim because of a file: %s. It is tried again after it has next been awake.", cause)
	case refused != "":
		return link.Problemf(v1alpha1.ReasonSaveFailed, "The session keeps its claim, because its pod refused the copy (%s): %s.", refused, cause)
	case isAny(err, errPod, errCluster, bucket.ErrTooLarge):
		return link.Problemf(v1alpha1.ReasonSaveFailed, "The session keeps its claim for now, because %s.", cause)
	}
	return link.Problemf(v1alpha1.ReasonBucketUnavailable, "The bucket cannot be written to, and is tried again: %s.", cause)
}

func explainRestore(err error, refused snapshot.Cause, cause string) *link.Problem {
	switch {
	case refused == snapshot.TooNew || errors.Is(err, bucket.ErrTooNew):
		return link.Problemf(v1alpha1.ReasonSnapshotTooNew, "The session's snapshot cannot be read: %s. Upgrade Parley.", cause)
	case refused == snapshot.Damaged || refused == snapshot.WrongJournal || isAny(err, bucket.ErrMissing, bucket.ErrDamaged, errStale):
		return link.Problemf(v1alpha1.ReasonSnapshotLost, "The session's snapshot cannot be used: %s. %s", cause, lostAdvice)
	case refused == snapshot.VolumeFull:
		return link.Problemf(v1alpha1.ReasonRestoreFailed, "The snapshot does not fit the new volume. Raise spec.storage.size.")
	case refused != "":
		return link.Problemf(v1alpha1.ReasonRestoreFailed,
			"The new volume cannot hold the snapshot as it was: %s. Check what the volumes of its StorageClass support.", cause)
	case isAny(err, errPod, errCluster):
		return link.Problemf(v1alpha1.ReasonRunnerUnreachable, "The session cannot be restored for now, because %s.", cause)
	}
	return link.Problemf(v1alpha1.ReasonBucketUnavailable, "The session is in the bucket, and wakes when that can be read: %s.", cause)
}

// nothingToAdopt gives advice of its own for a missing existingSnapshot, whose likely cause is a wrong UID. It leaves other errors alone.
func nothingToAdopt(err error) error {
	if !errors.Is(err, bucket.ErrMissing) {
		return err
	}
	return link.Problemf(v1alpha1.ReasonSnapshotLost, "There is no snapshot to adopt: %v. spec.storage.existingSnapshot must be the "+
		"metadata.uid of a session of this namespace that was hibernated when it was deleted.", err)
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

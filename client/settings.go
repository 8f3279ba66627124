package client

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"parley.dev/parley/api/v1alpha1"
)

// NoTTL is the ttlAfterIdle with which Create keeps a session for ever, even if its Agent has a default.
const NoTTL time.Duration = 0

// These repeat the session's schema, except for maxLabels, so that an error can name the flag or the field at fault.
const (
	minDuration, maxDuration = time.Second, 87600 * time.Hour
	maxLabels                = 64
)

var (
	minStorage, maxStorage = resource.MustParse("16Mi"), resource.MustParse("64Ti")
	storagePattern         = regexp.MustCompile(`^[0-9]{1,18}([.][0-9]{1,6})?(k|M|G|T|Ki|Mi|Gi|Ti)?$`)
	uidPattern             = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// ParseStorageSize reads the size of a session's volume, such as 10Gi.
func ParseStorageSize(text string) (*resource.Quantity, error) {
	// The pattern keeps out exponents, because a large one takes very long to compare.
	if storagePattern.MatchString(text) {
		if size, err := resource.ParseQuantity(text); err == nil && size.Cmp(minStorage) >= 0 && size.Cmp(maxStorage) <= 0 {
			return &size, nil
		}
	}
	return nil, failure(ErrInvalid, "must be a size from 16Mi to 64Ti, such as 10Gi")
}

// ParseIdleTimeout reads a session's idleTimeout, such as 90m.
func ParseIdleTimeout(text string) (*metav1.Duration, error) { return parseDuration(text, minDuration) }

// ParseHibernateAfter reads a session's storage.hibernateAfter, such as 72h. It may be 0s.
func ParseHibernateAfter(text string) (*metav1.Duration, error) { return parseDuration(text, 0) }

func parseDuration(text string, least time.Duration) (*metav1.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < least || duration > maxDuration {
		return nil, failure(ErrInvalid, "must be a duration from %s to 87600h, in the units s, m and h (a day is 24h)", least)
	}
	// The schema has no unit below ms.
	return &metav1.Duration{Duration: duration.Truncate(time.Millisecond)}, nil
}

// ParseExistingSnapshot reads a session's storage.existingSnapshot.
func ParseExistingSnapshot(text string) (*types.UID, error) {
	if !uidPattern.MatchString(text) {
		return nil, failure(ErrInvalid, "must be the UID of a deleted session, such as 0f8fad5b-d9cb-469f-a165-70867728950e")
	}
	return new(types.UID(text)), nil
}

// ParseTTL reads a session's ttlAfterIdle, such as 720h. The word "never" is NoTTL.
func ParseTTL(text string) (*metav1.Duration, error) {
	if text == "never" {
		return &metav1.Duration{Duration: NoTTL}, nil
	}
	duration, err := ParseIdleTimeout(text)
	if err != nil {
		return nil, failure(ErrInvalid, "%w, or the word never", err)
	}
	return duration, nil
}

// CheckLabels checks the labels that a user asks for on a session. It refuses Parley's own, by which Parley's programs
// recognize their sessions. Create does not call it, because those programs use Create too.
func CheckLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return failure(ErrInvalid, "there are %d labels, and the limit is %d", len(labels), maxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := validation.IsQualifiedName(key); len(faults) > 0 {
			return failure(ErrInvalid, "the label key %.80q is not valid: %s", key, faults[0])
		}
		if faults := validation.IsValidLabelValue(labels[key]); len(faults) > 0 {
			return failure(ErrInvalid, "the value of label %q is not valid: %s", key, faults[0])
		}
		if key == v1alpha1.LabelManagedBy || strings.Contains("."+key, "."+v1alpha1.GroupVersion.Group+"/") {
			return failure(ErrInvalid, "the label %q is reserved: parley.dev/* and %s are set by Parley", key, v1alpha1.LabelManagedBy)
		}
	}
	return nil
}

// Package staging names the folders that imports and copies are unpacked in.
package staging

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// An import is unpacked in a folder at the top of its destination, because a rename cannot cross mounts.
// The folder's name is random for each process, so that no name is forbidden to the user's files.
const (
	stagingPrefix = ".parley-import-"
	stagingName   = stagingPrefix + "%016x-%d"
)

var (
	stagingOwner = rand.Uint64()
	stagingCount atomic.Uint64
)

// NewName returns the name of a folder for one import.
func NewName() string { return fmt.Sprintf(stagingName, stagingOwner, stagingCount.Add(1)) }

// IsOwn reports whether a name came from NewName in this process.
func IsOwn(name string) bool {
	owner, ok := ownerOf(name)
	return ok && owner == stagingOwner
}

// IsAbandoned reports whether a name came from NewName in an earlier process.
func IsAbandoned(name string) bool {
	owner, ok := ownerOf(name)
	return ok && owner != stagingOwner
}

func ownerOf(name string) (owner uint64, ok bool) {
	if !strings.HasPrefix(name, stagingPrefix) {
		return 0, false
	}
	var count uint64
	_, err := fmt.Sscanf(name, stagingName, &owner, &count)
	return owner, err == nil && name == fmt.Sprintf(stagingName, owner, count)
}

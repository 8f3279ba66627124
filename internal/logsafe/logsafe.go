// Package logsafe describes errors for a pod's log, which has more readers than its session.
package logsafe

import (
	"errors"
	"fmt"
	"syscall"
)

// Cause returns the system's words for an error, or else the type of its innermost cause. The error's own text may hold a
// file's name or a part of the conversation.
func Cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("an error of the type %T", err)
}

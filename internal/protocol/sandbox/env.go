package sandbox

import "strings"

const (
	loaderPrefix   = "LD_"
	deferredPrefix = "PARLEY_DEFERRED_"
)

// These settings of a pod's programs are variables, because a program of an earlier release would exit at a flag that it
// does not know, before it could report that it is outdated.
const (
	// AttachmentsVariable is the folder of the session's attachments.
	AttachmentsVariable = "PARLEY_ATTACHMENTS"
	// UploadLimitVariable, if it is set, is the most bytes that all attachments and copies may take together.
	UploadLimitVariable = "PARLEY_UPLOAD_LIMIT"
)

// Defer returns the name that a variable has in the sandbox's container. One that the dynamic loader reads gets another,
// so that it applies to commands and not to the container's own start.
func Defer(name string) string {
	if strings.HasPrefix(name, loaderPrefix) {
		return deferredPrefix + name
	}
	return name
}

// Deferred returns the NAME=VALUE entries of an environment that Defer has renamed, under their own names.
func Deferred(env []string) (entries []string) {
	for _, entry := range env {
		if own, deferred := strings.CutPrefix(entry, deferredPrefix); deferred {
			entries = append(entries, own)
		}
	}
	return entries
}

package conversation

import (
	"encoding/hex"
	"hash"
	"regexp"
)

const (
	// DigestPrefix begins the digest of an attachment.
	DigestPrefix = "sha256:"
	// MaxPages is the most that Attachment.Pages may be.
	MaxPages = 1_000_000
)

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// ValidDigest reports whether text has the form of an attachment's digest.
func ValidDigest(text string) bool { return digestPattern.MatchString(text) }

// DigestOf returns the digest of the bytes that were written to a SHA-256 hash.
func DigestOf(sha256 hash.Hash) string { return DigestPrefix + hex.EncodeToString(sha256.Sum(nil)) }

// Described is false for a file of a turn that ended as it was accepted. The session may never have had its bytes.
func (a *Attachment) Described() bool { return a.MediaType != "" }

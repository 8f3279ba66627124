// Package memoryscope says which memory scopes are a person's own. config/admission/policy.yaml repeats the rule, as far as
// CEL can.
package memoryscope

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"parley.dev/parley/internal/bounds"
)

var hashedScope = regexp.MustCompile(`^sha256-[0-9a-f]{64}(/|$)`)

// Of returns the scope that stands for a user: their name, or its hashed form if spec.memoryScope cannot hold the name.
func Of(user string) string {
	if bounds.FitsMemoryScope(user) {
		return user
	}
	return hashed(user)
}

func hashed(user string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(user))) }

// BelongsTo reports whether a scope is the user's name or its hashed form, or begins with either and a slash.
func BelongsTo(scope, user string) bool {
	return user != "" && (strings.HasPrefix(scope+"/", user+"/") || strings.HasPrefix(scope+"/", hashed(user)+"/"))
}

// Misclaimed reports whether admission may have wrongly taken a scope for the author's own. CEL cannot hash, so it lets a user
// whose name the field cannot hold use any hashed scope.
func Misclaimed(scope, author string) bool {
	return hashedScope.MatchString(scope) && !bounds.FitsMemoryScope(author) && !BelongsTo(scope, author)
}

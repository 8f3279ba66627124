package server

import (
	"fmt"
	"net/mail"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// authorFileName is the git configuration that names the running turn's author. It is a file, because a harness's process
// may outlive a turn. It lies among the homes, so a turn keeps it in its next pod. No agent's name starts with a dot.
const authorFileName = ".git-author"

const gitParameters = "GIT_CONFIG_PARAMETERS="

// ownIdentity matches a variable by which an Agent chooses the author of its commits.
var ownIdentity = regexp.MustCompile(`^(GIT_AUTHOR_NAME|GIT_AUTHOR_EMAIL|EMAIL)=.|` +
	`^GIT_CONFIG_(KEY_\d+=|PARAMETERS=(.* )?')(?i:(user|author)\.(name|email))\b`)

// setAuthor has git credit a user from now on, or with "" nobody. If the file cannot be written, as on a full volume,
// commits get the usual identity, and never that of an earlier turn.
func (s *server) setAuthor(user string) {
	_ = os.RemoveAll(s.authorFile)
	config := authorConfig(user)
	if config == "" || slices.ContainsFunc(os.Environ(), ownIdentity.MatchString) {
		return
	}
	if os.MkdirAll(s.homes, 0o770) != nil || os.WriteFile(s.authorFile, []byte(config), 0o660) != nil {
		_ = os.Remove(s.authorFile)
	}
}

// authorConfig returns "" for a name that git would refuse, which is one of punctuation alone.
func authorConfig(user string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '<' || r == '>' {
			return ' '
		}
		return r
	}, user)
	if strings.Trim(name, ` .,:;"\'`) == "" {
		return ""
	}
	email := url.QueryEscape(user) + "@parley.invalid"
	if address, err := mail.ParseAddress(user); err == nil && address.Address == user {
		email = user
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	return fmt.Sprintf("[author]\n\tname = \"%s\"\n\temail = \"%s\"\n", escape(name), escape(email))
}

// includeAuthor has git read the author's file, which need not exist. A user's shell has none: its commits are not a turn's.
func (s *server) includeAuthor(env []string) []string {
	if s.authorFile == "" {
		return env
	}
	setting := "'include.path=" + strings.ReplaceAll(s.authorFile, "'", `'\''`) + "'"
	at := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, gitParameters) })
	switch {
	case at < 0:
		return append(env, gitParameters+setting)
	case env[at] == gitParameters:
		env[at] += setting
	default:
		env[at] += " " + setting
	}
	return env
}

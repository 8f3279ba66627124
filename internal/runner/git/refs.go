package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	branchPrefix, tagPrefix = "refs/heads/", "refs/tags/"

	// lookupTimeout is how long a turn or a push waits to learn where refs point.
	lookupTimeout = 15 * time.Second
	// maxListingBytes allows for several million refs from a server that cannot filter them.
	maxListingBytes = 512 << 20
)

// remoteRef is a ref on the server. Its zero value stands for one that does not exist.
type remoteRef struct {
	// commit is what the ref points to, past any annotated tag.
	commit string
	// target is empty unless the ref is symbolic, as HEAD is.
	target string
}

// listing collects the wanted refs from a server's answer.
type listing struct {
	refs map[string]remoteRef
	// version2 is true if the server offered its commands instead of its refs. format is then its object-format capability.
	version2 bool
	format   string
}

// lookUp returns the refs with these full names. From its second call on, that takes one request, whose answer is
// short unless the server lacks version 2 of the protocol.
func (u *upstream) lookUp(ctx context.Context, names ...string) (map[string]remoteRef, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	l := &listing{refs: map[string]remoteRef{}}
	for _, name := range names {
		l.refs[name] = remoteRef{}
	}
	err := u.list(ctx, l)
	if err != nil {
		// The repository may have been renamed, which only a discovery finds out.
		u.listCommand.Store(nil)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%s did not answer within %s", u.remote.Host, lookupTimeout)
	}
	return l.refs, err
}

func (u *upstream) list(ctx context.Context, l *listing) error {
	command := u.listCommand.Load()
	if command == nil {
		if err := u.ask(ctx, "", l.readDiscovery); err != nil || !l.version2 {
			return err
		}
		command = new(packet("command=ls-refs\n") + l.format + delimiterPacket + packet("symrefs\n") + packet("peel\n"))
		u.listCommand.Store(command)
	}
	var prefixes strings.Builder
	for name := range l.refs {
		prefixes.WriteString(packet("ref-prefix " + name + "\n"))
	}
	return u.ask(ctx, *command+prefixes.String()+flushPacket, func(reply io.Reader) error { return readList(reply, l.take) })
}

// ask makes a request of the runner's own to the fetch service. With no body it is the discovery.
func (u *upstream) ask(ctx context.Context, body string, read func(io.Reader) error) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Git-Protocol", "version=2")
	// Some hosts serve the smart protocol only to a client whose name starts like this.
	r.Header.Set("User-Agent", "git/2 (parley)")
	response, hidden, err := u.do(r, exchange{service: fetchService, discovery: body == ""})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := read(bufio.NewReader(io.LimitReader(response.Body, maxListingBytes))); err != nil {
		return fmt.Errorf("the list of refs from %s cannot be read: %s", u.remote.Host, sanitize(err.Error(), hidden))
	}
	return nil
}

func (l *listing) readDiscovery(reply io.Reader) error {
	var banner bool
	err := readList(reply, func(line string) error {
		banner = strings.HasPrefix(line, "# service=")
		return l.take(line)
	})
	if err != nil || !banner {
		return err
	}
	return readList(reply, l.take)
}

// take reads a line of either version of the protocol.
func (l *listing) take(line string) error {
	line, capabilities, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
	for capability := range strings.SplitSeq(capabilities, " ") {
		if link, ok := strings.CutPrefix(capability, "symref="); ok {
			name, target, _ := strings.Cut(link, ":")
			l.set(name, remoteRef{target: target})
		}
	}
	switch fields := strings.Split(line, " "); {
	case fields[0] == "ERR":
		return errors.New(line)
	case line == "version 2":
		l.version2 = true
	case strings.HasPrefix(line, "object-format="):
		l.format = packet(line + "\n")
	case len(fields) >= 2 && commitID.MatchString(fields[0]):
		ref := remoteRef{commit: fields[0]}
		for _, attribute := range fields[2:] {
			if key, value, _ := strings.Cut(attribute, ":"); key == "symref-target" {
				ref.target = value
			} else if key == "peeled" && commitID.MatchString(value) {
				ref.commit = value
			}
		}
		// In version 0, a tag's commit follows it on a line of its own.
		l.set(strings.TrimSuffix(fields[1], "^{}"), ref)
	}
	return nil
}

func (l *listing) set(name string, ref remoteRef) {
	if known, wanted := l.refs[name]; wanted {
		l.refs[name] = remoteRef{commit: cmp.Or(ref.commit, known.commit), target: cmp.Or(ref.target, known.target)}
	}
}

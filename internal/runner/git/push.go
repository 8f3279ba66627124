package git

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const (
	maxPushRefs = 1000
	// maxPushHeadBytes bounds all that precedes the pack. It allows for the shallow commits of a large repository.
	maxPushHeadBytes = 4 << 20
	maxRefBytes      = 1024
)

var (
	commandLine = regexp.MustCompile(`^(?:[0-9a-f]{40} ([0-9a-f]{40})|[0-9a-f]{64} ([0-9a-f]{64})) ([^\x00-\x20\x7f]+)$`)
	shallowLine = regexp.MustCompile(`^shallow ([0-9a-f]{40}|[0-9a-f]{64})\n?$`)
	// commandLike matches every line that some server might take for a command.
	commandLike = regexp.MustCompile(`^\s*[0-9a-fA-F]{40}`)
)

// update is one command of a push.
type update struct {
	ref     string
	deletes bool
}

// push is what a request to the push service says before its pack. It is read more strictly than git reads it, so that
// no server can find a command in it that the guard has not seen.
type push struct {
	updates      []update
	capabilities []string
	options      []string

	inCertificate bool
}

// readPush returns the push, and a request that sends the same bytes on, uncompressed. The pack is left unread.
func readPush(r *http.Request) (*push, *http.Request, error) {
	var body io.Reader = r.Body
	onward := r.Clone(r.Context())
	onward.Header.Del("Content-Encoding")
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "":
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, nil, err
		}
		body, onward.ContentLength = unzipped, -1
	default:
		return nil, nil, fmt.Errorf("its encoding is %q, and only gzip is supported", sanitize(encoding, nil))
	}

	p, head, limited := &push{}, &bytes.Buffer{}, &io.LimitedReader{R: body, N: maxPushHeadBytes}
	if err := p.read(io.TeeReader(limited, head)); err != nil {
		if limited.N == 0 {
			err = fmt.Errorf("it has more than %d MiB before its pack", maxPushHeadBytes>>20)
		}
		return nil, nil, err
	}
	if len(p.updates) == 0 {
		// Git probes with an empty list before a large push. Whatever follows one has not been checked.
		onward.Body, onward.ContentLength = io.NopCloser(strings.NewReader(flushPacket)), lengthBytes
	} else {
		onward.Body = io.NopCloser(io.MultiReader(head, body))
	}
	return p, onward, nil
}

func (p *push) read(from io.Reader) error {
	switch err := readList(from, p.take); {
	case err != nil:
		return err
	case p.inCertificate:
		return errors.New("its certificate has no end")
	case len(p.updates) == 0 || !p.asksFor("push-options"):
		return nil
	}
	return readList(from, func(option string) error {
		p.options = append(p.options, strings.TrimSuffix(option, "\n"))
		return nil
	})
}

func (p *push) take(payload string) error {
	if p.inCertificate {
		return p.takeCertified(payload)
	}
	if shallowLine.MatchString(payload) {
		return nil
	}
	line, capabilities, _ := strings.Cut(strings.TrimSuffix(payload, "\n"), "\x00")
	p.capabilities = append(p.capabilities, strings.Fields(capabilities)...)
	if line == "push-cert" {
		p.inCertificate = true
		return nil
	}
	return p.takeCommand(line)
}

// takeCertified reads a line of a signed push, whose commands are in its certificate. Git joins those packets before it
// splits them into lines, so each must be exactly one line.
func (p *push) takeCertified(payload string) error {
	line, whole := strings.CutSuffix(payload, "\n")
	switch option, isOption := strings.CutPrefix(line, "push-option "); {
	case !whole || strings.ContainsAny(line, "\n\x00"):
		return errors.New("a packet of its certificate is not one line")
	case line == "push-cert-end":
		p.inCertificate = false
	case isOption:
		p.options = append(p.options, option)
	case commandLike.MatchString(line):
		return p.takeCommand(line)
	}
	return nil
}

func (p *push) takeCommand(line string) error {
	match := commandLine.FindStringSubmatch(line)
	switch {
	case match == nil:
		return fmt.Errorf("%q is not a command", sanitize(line, nil))
	case len(match[3]) > maxRefBytes:
		return fmt.Errorf("the name of a ref is longer than %d bytes", maxRefBytes)
	case len(p.updates) == maxPushRefs:
		return fmt.Errorf("it has more than %d refs", maxPushRefs)
	}
	p.updates = append(p.updates, update{ref: match[3], deletes: strings.Trim(match[1]+match[2], "0") == ""})
	return nil
}

// asksFor takes a capability with a value for the capability itself, as git does.
func (p *push) asksFor(names ...string) bool {
	return slices.ContainsFunc(p.capabilities, func(capability string) bool {
		name, _, _ := strings.Cut(capability, "=")
		return slices.Contains(names, name)
	})
}

// reject answers as a server does that takes none of the updates. Git prints each reason beside its ref.
func (p *push) reject(w http.ResponseWriter, reasons []string) {
	if !p.asksFor("report-status", "report-status-v2") {
		refuse(w, http.StatusForbidden, strings.Join(reasons, "; "))
		return
	}
	report := []string{packet("unpack ok\n")}
	for i, u := range p.updates {
		report = append(report, packet("ng "+u.ref+" parley: "+reasons[i]+"\n"))
	}
	report = append(report, flushPacket)
	if p.asksFor("side-band-64k") {
		for i, inner := range report {
			report[i] = packet(string(rune(dataBand)) + inner)
		}
		report = append(report, flushPacket)
	}
	w.Header().Set("Content-Type", exchange{service: pushService}.replyType())
	_, _ = io.WriteString(w, strings.Join(report, "")) // git has gone if this fails
}

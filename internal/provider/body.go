package provider

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode"
)

const (
	maxEventBytes  = 8 << 20
	maxStreamBytes = 256 << 20
)

// readBody folds the body of a 200. It goes by the first byte and not by the content type or by what
// was asked for, which servers disregard. After each event it calls step.
func readBody(body io.Reader, folder Folder, draft *Draft, step func()) error {
	limited := &io.LimitedReader{R: body, N: maxStreamBytes}
	reader := bufio.NewReader(limited)
	first, err := skipSpace(reader)
	switch {
	case errors.Is(err, io.EOF):
		return Errorf(BadReply, "the server answered 200 with an empty body")
	case err != nil:
		return transportError(err)
	case first == '{' || first == '[':
		return readWhole(reader, folder, draft)
	case first == '<':
		page, _ := io.ReadAll(io.LimitReader(reader, maxErrorBytes)) // what did arrive is enough to show
		return Errorf(BadReply, "the server answered 200 with an HTML page; check baseURL: %s", plainText(string(page)))
	}
	err = readEvents(reader, folder, draft, step)
	if limited.N == 0 {
		return Errorf(BadRequest, "the stream was cut off: it passed the limit of %d MiB", maxStreamBytes>>20)
	}
	return err
}

func skipSpace(reader *bufio.Reader) (rune, error) {
	for {
		r, _, err := reader.ReadRune()
		if err != nil {
			return 0, err
		}
		if !unicode.IsSpace(r) && r != '\ufeff' {
			return r, reader.UnreadRune()
		}
	}
}

func readWhole(reader io.Reader, folder Folder, draft *Draft) error {
	data, err := io.ReadAll(io.LimitReader(reader, maxEventBytes+1))
	if err != nil {
		return transportError(err)
	}
	if len(data) > maxEventBytes {
		return Errorf(BadRequest, "the reply was cut off: it passed the limit of %d MiB", maxEventBytes>>20)
	}
	if data[0] == '[' {
		return ParseError(0, data)
	}
	if err := folder.Whole(data); err != nil {
		return err
	}
	draft.Close()
	return draft.checkSize()
}

// readEvents reads server-sent events. Data is folded as soon as it is a whole JSON value, so a
// missing blank line between events does no harm.
func readEvents(reader io.Reader, folder Folder, draft *Draft, step func()) error {
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, maxEventBytes)
	var data, stray []byte
	sawEvent := false
	for !draft.closed && lines.Scan() {
		line := lines.Bytes()
		value, isData := bytes.CutPrefix(line, []byte("data:"))
		switch {
		case isData:
			data = append(append(data, bytes.TrimSpace(value)...), '\n')
		case bytes.HasPrefix(line, []byte("{")):
			// A gateway that fails in mid-stream may write its error with no framing.
			data = append(append(data, line...), '\n')
		case len(line) > 0:
			if line[0] != ':' && len(stray) < maxErrorBytes {
				stray = append(append(stray, line...), '\n')
			}
			continue
		}
		if len(data) > maxEventBytes {
			return errEventTooLarge()
		}
		event := bytes.TrimSpace(data)
		if len(line) > 0 && string(event) != "[DONE]" && !json.Valid(event) {
			continue
		}
		if len(event) > 0 {
			sawEvent = true
			if err := foldEvent(event, folder, draft); err != nil {
				return err
			}
			step()
		}
		data = data[:0]
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errEventTooLarge()
	case draft.finished:
		// Only the usage can have been lost.
		return nil
	case err != nil:
		return transportError(err)
	case !sawEvent && len(data) == 0 && len(stray) > 0:
		return Errorf(BadReply, "the server answered 200 with neither JSON nor events: %s", stray)
	}
	return nil
}

func foldEvent(event []byte, folder Folder, draft *Draft) error {
	switch {
	case event[0] == '[' && string(event) != "[DONE]" && bytes.Contains(event, []byte(`"error"`)):
		return ParseError(0, event)
	case event[0] != '{' && string(event) != "[DONE]":
		// A keep-alive sent as data, such as "ping".
		return nil
	}
	if err := folder.Event(event); err != nil {
		return err
	}
	return draft.checkSize()
}

func errEventTooLarge() error {
	return Errorf(BadRequest, "the stream was cut off: one event passed the limit of %d MiB", maxEventBytes>>20)
}

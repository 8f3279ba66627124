package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
	"unicode/utf8"

	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/rooted"
)

const (
	maxEditBytes = 16 << 20
	convertFirst = "convert the file with iconv first, or change it with bash"
)

// escapedByte matches how read_file shows a zero byte, or one that is not UTF-8.
var escapedByte = regexp.MustCompile(`\\x(00|[89a-f][0-9a-f])`)

// document is a file that is about to be changed, with what it takes to save it in the form that it had.
type document struct {
	name string
	// info is nil for a file that does not exist yet.
	info fs.FileInfo
	mark string
	// text is decoded, and has LF in place of the line ends of a file that uses CR alone.
	text           string
	binary, usesCR bool
	// lossy is true if the text does not encode to the bytes that it came from.
	lossy bool
}

// load reads a file, or the start of one that is too large to edit.
func (c *call) load(name string) (*document, error) {
	file, info, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEditBytes+utf8.UTFMax))
	if err != nil {
		return nil, rooted.About(name, err)
	}
	text := bom.Decode(data)
	d := &document{name: name, info: info, mark: markOf(data), text: string(text), binary: isBinary(text), usesCR: endsLinesWithCR(text)}
	if info.Size() > maxEditBytes {
		d.text = clip.Head(d.text, len(d.text)-utf8.UTFMax) // the read may have ended within a character
	} else if isUTF16(d.mark) {
		again, err := encode(d.mark, d.text)
		d.lossy = err != nil || d.text != "" && again != string(data)
	}
	if d.usesCR {
		d.text = strings.ReplaceAll(d.text, "\r", "\n")
	}
	return d, nil
}

// given returns a model's text in the form of the document's own.
func (d *document) given(text string) string {
	if d.usesCR {
		return strings.ReplaceAll(withLF(text), "\r", "\n")
	}
	return text
}

// checkAddition refuses text that would need an encoding which the file does not name.
func (d *document) checkAddition(text string) error {
	switch {
	case isText(d.text):
	case strings.ContainsFunc(text, func(char rune) bool { return char >= utf8.RuneSelf }):
		return fmt.Errorf("%s is not UTF-8 text, and anything but ASCII may damage it, so nothing was written; %s", d.name, convertFirst)
	case escapedByte.MatchString(text):
		return fmt.Errorf(`%s is not UTF-8 text, and \xNN would be written as four characters, so nothing was written; %s`, d.name, convertFirst)
	}
	return nil
}

// kept tells the model what the file has that its text had not.
func (d *document) kept(given, written string) (note string) {
	switch {
	case isUTF16(d.mark):
		note = " It is still UTF-16."
	case d.mark != "":
		note = " It keeps its byte order mark."
	}
	if d.usesCR || strings.Contains(given, "\r\n") != strings.Contains(written, "\r\n") && strings.Contains(given, "\n") {
		note += " It keeps its own line ends."
	}
	return note
}

// brokenLinks tells the model that the file's other names did not change with it. A write in place would change them, but could
// be cut short, and would spoil the store of a package manager such as pnpm or uv.
func (d *document) brokenLinks() string {
	if d.info == nil {
		return ""
	}
	stat, ok := d.info.Sys().(*syscall.Stat_t)
	if !ok || stat.Nlink < 2 {
		return ""
	}
	return fmt.Sprintf(" It had %d other hard link(s), which keep the old content and are no longer linked to it. "+
		"If they should change too, link them again with ln -f.", stat.Nlink-1)
}

func (c *call) writeFile(_ context.Context, in sandbox.WriteFile) error {
	name, err := c.locateFile(in.Path)
	if err != nil {
		return err
	}
	if strings.HasSuffix(in.Path, "/") {
		return fmt.Errorf("%s is a folder, not a file", in.Path)
	}
	d, err := c.load(name)
	var note string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d, err = &document{name: name}, c.root.MkdirAll(path.Dir(name), 0o777)
	case err != nil:
	case d.binary:
		d, note = &document{name: name, info: d.info}, " It was binary, and is now UTF-8 text."
	case !isText(d.text):
		err, note = d.checkAddition(in.Content), " It was not UTF-8 text, and is now ASCII."
	}
	if err != nil {
		return err
	}
	text := d.given(in.Content)
	if d.mark != "" {
		text = strings.TrimPrefix(text, utf8Mark)
	}
	if strings.Contains(d.text, "\n") {
		text = withEndsOf(d.text, text, "")
	}
	size, err := c.save(d, text)
	if err != nil {
		return err
	}
	c.out.printf("Wrote %d bytes to %s.%s%s", size, escapedName(name), note, d.kept(in.Content, text)+d.brokenLinks())
	return nil
}

func (c *call) editFile(_ context.Context, in sandbox.EditFile) error {
	name, err := c.locateFile(in.Path)
	if err != nil {
		return err
	}
	if in.OldText == "" {
		return errors.New("old_text is empty; use write_file to create or replace a whole file")
	}
	d, err := c.load(name)
	if err != nil {
		return err
	}
	old, replacement := withLF(d.given(in.OldText)), d.given(in.NewText)
	count, err := d.checkEdit(old, replacement, in.ReplaceAll)
	if err != nil {
		return err
	}
	text := replaceKeepingEnds(d.text, old, replacement)
	if text == d.text && in.OldText != in.NewText {
		return fmt.Errorf("the edit would change only line ends, and %s keeps its own; use bash to convert them", name)
	}
	if _, err := c.save(d, text); err != nil {
		return err
	}
	c.out.printf("Replaced %d occurrence(s) in %s.%s", count, escapedName(name), d.kept(in.NewText, text)+d.brokenLinks())
	if !utf8.ValidString(text) {
		c.out.printf(" It is not UTF-8, and its other bytes are as they were.")
	}
	return nil
}

// checkEdit returns how often old occurs, or why the edit must not be made.
func (d *document) checkEdit(old, replacement string, all bool) (int, error) {
	text := withLF(d.text)
	count := strings.Count(text, old)
	switch {
	case d.binary:
		return 0, binaryFile(d.name)
	case d.info.Size() > maxEditBytes || len(text)+count*(len(replacement)-len(old)) > maxEditBytes:
		return 0, fmt.Errorf("edit_file takes and makes files of up to %d MiB; use bash for %s", maxEditBytes>>20, d.name)
	case d.lossy:
		return 0, fmt.Errorf("%s is not valid UTF-16, and an edit would damage it; change it with bash", d.name)
	case count == 0 && !isText(text):
		return 0, fmt.Errorf("old_text does not occur in %s, which is not UTF-8 text, so only its ASCII text can match; %s", d.name, convertFirst)
	case count == 0:
		return 0, fmt.Errorf("old_text does not occur in %s; read the file and copy the text exactly", d.name)
	case count > 1 && !all:
		return 0, fmt.Errorf("old_text occurs %d times in %s; give more of its surroundings, or set replace_all", count, d.name)
	case !all && strings.Index(text, old) != strings.LastIndex(text, old):
		return 0, fmt.Errorf("old_text occurs more than once in %s, overlapping itself; give more of its surroundings", d.name)
	case !utf8.ValidString(text) && maySplitCharacter(text, old):
		return 0, fmt.Errorf("%s is not UTF-8, and old_text may begin within one of its characters; %s", d.name, convertFirst)
	}
	return count, d.checkAddition(replacement)
}

// maySplitCharacter reports whether old occurs where it could be the second byte of a character. In Shift JIS, GBK
// and Big5, that can be any byte from "@" on.
func maySplitCharacter(text, old string) bool {
	for before := range strings.SplitSeq(text[:strings.LastIndex(text, old)], old) {
		if old[0] >= '@' && before != "" && before[len(before)-1] >= utf8.RuneSelf {
			return true
		}
	}
	return false
}

// save writes a file whole or not at all, so that a full volume or a crash loses no content. It keeps the file's
// mode and encoding, and returns its new size.
func (c *call) save(d *document, text string) (int, error) {
	if d.usesCR {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	content, err := encode(d.mark, text)
	if err != nil {
		return 0, rooted.About(d.name, err)
	}
	if content == "" {
		content = d.mark
	}
	temporary := path.Join(path.Dir(d.name), ".parley-"+rand.Text()[:8])
	file, err := c.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, rooted.About("writing "+d.name, err)
	}
	_, err = file.WriteString(content)
	if err == nil && d.info != nil {
		err = file.Chmod(d.info.Mode().Perm())
	}
	err = errors.Join(err, file.Sync(), file.Close())
	if err == nil {
		err = c.root.Rename(temporary, d.name)
	}
	if err != nil {
		return 0, rooted.About("writing "+d.name, errors.Join(err, c.root.Remove(temporary)))
	}
	return len(content), nil
}

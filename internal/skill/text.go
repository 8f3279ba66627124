package skill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns the text in a file's first limit bytes, and whether there is more.
func readText(folder fs.FS, name string, limit int) (text string, more bool, err error) {
	file, err := folder.Open(name)
	if err != nil {
		return "", false, fmt.Errorf("reading %s: %w", name, err)
	}
	defer file.Close()
	// One large buffer, because each read may be a round trip.
	data := make([]byte, limit+1)
	size := 0
	for size < len(data) && err == nil {
		var n int
		n, err = file.Read(data[size:])
		size += n
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", false, fmt.Errorf("reading %s: %w", name, err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data[:min(size, limit)])
	if err != nil {
		return "", false, fmt.Errorf("reading %s: %w", name, err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", false, fmt.Errorf("%s is not UTF-8 text", name)
	}
	return strings.ToValidUTF8(lineEnds.Replace(string(data)), "\uFFFD"), size > limit, nil
}

// readWhole refuses a file that is too large, because half of a set of instructions may mean something else.
func readWhole(folder fs.FS, name string, limit int) (string, error) {
	text, more, err := readText(folder, name, limit)
	if more {
		return "", fmt.Errorf("%s is larger than %d KiB; shorten it, and move the detail to other files", name, limit>>10)
	}
	return text, err
}

package attachment

import (
	"bufio"
	"bytes"
	"errors"
	"strconv"

	"parley.dev/parley/internal/protocol/conversation"
)

const pdfHeader = "%PDF-"

// pdfObject is what an object of a PDF has shown so far.
type pdfObject struct {
	isPageTree, hasParent bool
	count                 int
}

// countPages returns the count in the root of a PDF's page tree. An edit appends a new root, so the last one holds.
// It only scans for names, and so returns 0 if the root is compressed.
func countPages(content *bufio.Reader) (pages int) {
	var object pdfObject
	var afterType bool
	for {
		piece, err := content.ReadSlice('/')
		name, rest := cutToken(piece)
		switch string(name) {
		case "Pages":
			object.isPageTree = object.isPageTree || afterType
		case "Parent":
			object.hasParent = true
		case "Count":
			object.count = directNumber(rest)
		}
		afterType = string(name) == "Type"
		if bytes.Contains(piece, []byte("endobj")) {
			if object.isPageTree && !object.hasParent {
				pages = object.count
			}
			object = pdfObject{}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return pages
		}
	}
}

func cutToken(text []byte) (token, rest []byte) {
	if end := bytes.IndexAny(text, " \t\r\n/<>[("); end >= 0 {
		return text[:end], text[end:]
	}
	return text, nil
}

// directNumber returns 0 for a reference to another object, such as "7 0 R", and for a number that is no count of pages.
func directNumber(text []byte) int {
	value, _, _ := bytes.Cut(bytes.TrimSuffix(text, []byte("/")), []byte(">"))
	number, err := strconv.Atoi(string(bytes.TrimSpace(value)))
	if err != nil || number < 0 || number > conversation.MaxPages {
		return 0
	}
	return number
}

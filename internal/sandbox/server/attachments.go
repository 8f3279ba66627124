package server

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/sandbox/rooted"
)

const mediaChunkBytes = 256 << 10

var (
	readTools = []string{sandbox.ToolReadFile, sandbox.ToolListDir, sandbox.ToolGlobSearch, sandbox.ToolGrepSearch}
	// mediaMagic matches the start of a PNG, a JPEG, a GIF, a WebP or a PDF, in hex.
	mediaMagic = regexp.MustCompile(`^(89504e470d0a1a0a|ffd8ff|474946383[79]61|52494646.{8}57454250|255044462d)`)
)

// readsAttachments reports whether a call is to a tool that only reads, and names a place in the attachments folder.
func (s *server) readsAttachments(request sandbox.Request) bool {
	var in struct{ Path, Pattern, Glob string }
	if !slices.Contains(readTools, request.Tool) || json.Unmarshal(request.Args, &in) != nil {
		return false
	}
	if request.Tool == sandbox.ToolGlobSearch {
		in.Glob = in.Pattern
	}
	named := path.Clean(cmp.Or(in.Path, in.Glob))
	_, inside := rooted.Below(path.Clean(s.attachments), named)
	return inside && path.IsAbs(named)
}

// shown returns the path by which a model can name a file of the call's root.
func (c *call) shown(name string) string {
	if c.inAttachments {
		return path.Join(c.attachments, name)
	}
	return name
}

// withoutStoreFiles hides the store's own files, which would repeat every attachment under its digest.
func (c *call) withoutStoreFiles(folder string, entries []fs.DirEntry) []fs.DirEntry {
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return c.inAttachments && folder == "." && strings.HasPrefix(entry.Name(), ".")
	})
}

func isMedia(file *os.File) bool {
	head := make([]byte, 12)
	n, _ := file.ReadAt(head, 0) // what cannot be read is not recognized
	return mediaMagic.MatchString(hex.EncodeToString(head[:n]))
}

// sendMedia passes an image or a PDF to the runner, which decides what the model gets.
func (c *call) sendMedia(ctx context.Context, name string, file *os.File, size int64) error {
	if size > live.MaxAttachmentBytes {
		return fmt.Errorf("%s has %d bytes, and an image or a PDF may have at most %d MiB", c.shown(name), size, live.MaxAttachmentBytes>>20)
	}
	content, chunk := io.LimitReader(file, size), make([]byte, mediaChunkBytes)
	for ctx.Err() == nil {
		n, err := content.Read(chunk)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return rooted.About(name, err)
		}
		c.send(sandbox.Reply{Data: chunk[:n]})
	}
	return ctx.Err()
}

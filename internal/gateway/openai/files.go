package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

const fetchesNothing = "the gateway fetches nothing and stores no files, so send the content itself, as a data URL or in base64"

var (
	fileRules = rules{"file_id": only(fetchesNothing), "file_url": only(fetchesNothing)}

	// extensions is for a file that comes with no name.
	extensions = map[string]string{
		"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "application/pdf": ".pdf",
		"text/plain; charset=utf-8": ".txt",
	}
)

// file is an image or a file of a message.
type file struct {
	v1alpha1.Attachment
	// open decodes the data again, until the request's body is released.
	open func() io.Reader
}

// readFilePart takes a content part of one of the four types that have a file.
func readFilePart(part *object, kind string) file {
	holder, member, stem := part, "image_url", "image"
	switch {
	case kind == "image_url" && !part.isText("image_url"):
		part.require("image_url")
		holder, member = part.child("image_url"), "url"
	case kind == "file":
		part.require("file")
		holder, member, stem = part.child("file"), "file_data", "file"
	case kind == "input_file":
		member, stem = "file_data", "file"
	}
	name, given := take[string](holder, "filename"), holder.has(member)
	if data := take[string](holder, member); data != "" {
		holder.files[holder.param(member)] = data
	}
	// A file id or a URL in place of the data is the better cause to give.
	holder.passOver(fileRules)
	clear(holder.members)
	if !given {
		holder.require(member)
	}
	return readFile(holder, member, stem, name)
}

func readFile(holder *object, member, stem, name string) (f file) {
	files, param := holder.files, holder.param(member)
	header, _ := splitData(files[param])
	switch {
	case files[param] == "":
		holder.refuse("invalid_value", member, "is empty: give a data URL or base64")
		return f
	case header != "" && !strings.HasPrefix(header, "data:"):
		holder.refuse("unsupported_value", member, "cannot be a remote URL: %s", fetchesNothing)
		return f
	case header != "" && !strings.HasSuffix(header, ";base64"):
		holder.refuse("invalid_value", member, `must be a data URL in base64, which begins like "data:image/png;base64,"`)
		return f
	}
	f.open = func() io.Reader {
		_, encoded := splitData(files[param])
		return base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(encoded, "=\r\n")))
	}
	hash := sha256.New()
	size, err := io.Copy(hash, f.open())
	if err != nil {
		holder.refuse("invalid_value", member, "is not valid base64")
		return f
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	f.Digest, f.Name = "sha256:"+sum, path.Base(cmp.Or(name, fmt.Sprintf("%s-%.8s%s", stem, sum, extensionOf(f.open()))))
	if err := client.CheckAttachment(f.Name, size); err != nil {
		holder.refuse("invalid_value", member, "cannot be attached: %v", err)
	}
	return f
}

// splitData returns what a URL has before its first comma, and the rest. Base64 has no colon, so it has no header.
func splitData(data string) (header, encoded string) {
	if !strings.Contains(data, ":") {
		return "", data
	}
	header, encoded, _ = strings.Cut(data, ",")
	return header, encoded
}

func extensionOf(content io.Reader) string {
	head, _ := io.ReadAll(io.LimitReader(content, 512)) // all of it has been read once
	return extensions[http.DetectContentType(head)]
}

// filesOf returns the files of some messages, each once.
func filesOf(messages []message) (files []file) {
	seen := map[v1alpha1.Attachment]bool{}
	for _, m := range messages {
		for _, f := range m.files {
			if !seen[f.Attachment] {
				files = append(files, f)
			}
			seen[f.Attachment] = true
		}
	}
	return files
}

// upload gives a session the files that the turn of these messages names.
func upload(ctx context.Context, session *client.Session, messages []message) error {
	for _, f := range filesOf(messages) {
		if _, err := session.Attach(ctx, f.Name, f.open()); err != nil {
			return err
		}
	}
	return nil
}

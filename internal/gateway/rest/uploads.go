package rest

import (
	"io"
	"io/fs"
	"net/http"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/protocol/conversation"
)

// maxCopyBytes has room for the headers of a tar archive.
const maxCopyBytes = live.MaxCopyBytes + 1<<30

func attach(w http.ResponseWriter, r *http.Request, s handle) error {
	name := r.URL.Query().Get("name")
	if name == "" {
		return exchange.Invalid("name", "name is required: give the file's name in the query")
	}
	if err := client.CheckAttachment(name, max(r.ContentLength, 0)); err != nil {
		return exchange.Invalid("name", "%s", err)
	}
	var stored v1alpha1.Attachment
	err := exchange.Upload(w, r, live.MaxAttachmentBytes, func(body io.Reader) (err error) {
		stored, err = s.Attach(r.Context(), name, body)
		return err
	})
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/sessions/"+s.Name()+"/attachments/"+stored.Digest)
	return exchange.Reply(w, http.StatusCreated, stored)
}

func getAttachment(w http.ResponseWriter, r *http.Request, s handle) error {
	digest := r.PathValue("digest")
	if !conversation.ValidDigest(digest) {
		return exchange.Invalid("digest", `digest must be "sha256:" and 64 lower-case hex digits, not %.80q`, digest)
	}
	content, err := s.OpenAttachment(r.Context(), digest)
	if err != nil {
		return err
	}
	defer content.Close()
	download(w, "attachment", content)
	return nil
}

func copyIn(w http.ResponseWriter, r *http.Request, s handle) error {
	unpack, err := flag(r, "unpack")
	if err != nil {
		return err
	}
	executable, err := flag(r, "executable")
	if err != nil {
		return err
	}
	name, mode := r.PathValue("path"), fs.FileMode(0o644)
	switch {
	case unpack && executable:
		return exchange.Invalid("executable", "executable cannot be given with unpack: an archive has the modes of its files")
	case !unpack && name == "":
		return exchange.Invalid("unpack", "the top of the workspace is a folder: give a file's path, or a tar archive and unpack=true")
	case !unpack && r.ContentLength > live.MaxCopyBytes:
		return exchange.TooLarge(live.MaxCopyBytes)
	case executable:
		mode = 0o755
	}
	err = exchange.Upload(w, r, maxCopyBytes, func(body io.Reader) error {
		if unpack {
			return s.Unpack(r.Context(), name, body)
		}
		return s.WriteFile(r.Context(), name, body, mode)
	})
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

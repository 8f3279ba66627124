package rest

import (
	"cmp"
	"errors"
	"io"
	"math"
	"mime"
	"net/http"
	"path"
	"strconv"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/gateway/exchange"
	"parley.dev/parley/internal/sse"
)

// maxPage is the live API's limit on a page of a transcript.
const maxPage = 1000

func events(w http.ResponseWriter, r *http.Request, s handle) (err error) {
	options := client.LogOptions{Turn: r.URL.Query().Get("turn")}
	// A reader that reconnects sends its first URL again, so the header wins.
	if options.After, err = number("after", cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")), 0, math.MaxInt64); err != nil {
		return err
	}
	if options.Follow, err = flag(r, "follow"); err != nil {
		return err
	}
	return streaming(w, r, func(out *sse.Stream) error {
		options.OnConnection = func(error) { out.Begin() }
		for event, err := range s.Log(r.Context(), options) {
			if err == nil {
				err = sse.SendJSON(out, strconv.FormatInt(event.Seq, 10), string(event.Type), event)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func transcript(w http.ResponseWriter, r *http.Request, s handle) error {
	query := r.URL.Query()
	after, badAfter := number("after", query.Get("after"), 0, math.MaxInt64)
	limit, badLimit := number("limit", query.Get("limit"), 1, maxPage)
	err := cmp.Or(badAfter, badLimit)
	if err != nil {
		return err
	}
	var page *live.Transcript
	if child := query.Get("delegate"); child != "" {
		page, err = s.DelegateTranscript(r.Context(), child, after, int(limit))
	} else {
		page, err = s.Transcript(r.Context(), after, int(limit))
	}
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, page)
}

func summary(w http.ResponseWriter, r *http.Request, s handle) error {
	counts, err := s.Summary(r.Context())
	if err != nil {
		return err
	}
	return exchange.Reply(w, http.StatusOK, counts)
}

func files(w http.ResponseWriter, r *http.Request, s handle) error {
	name := r.PathValue("path")
	folder, err := s.ListFiles(r.Context(), name)
	if err == nil {
		return exchange.Reply(w, http.StatusOK, folder)
	} else if !errors.Is(err, client.ErrInvalid) {
		return err
	}
	file, err := s.OpenFile(r.Context(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	download(w, path.Base(name), file)
	return nil
}

// download answers with what a model or another user wrote. Whatever its name or content, a browser is to save it and
// never show it.
func download(w http.ResponseWriter, name string, content io.Reader) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	if _, err := io.Copy(sse.TimeoutWriter(w), content); err != nil {
		// Only a broken connection can now tell the caller that the file is not whole.
		panic(http.ErrAbortHandler)
	}
}

package seaweed

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing/iotest"
)

// Count changes nothing, and only counts the requests. The method is "" for any.
func (p *Proxy) Count(method, prefix string) *Fault {
	return p.add(method, prefix, "", func(_ *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
}

// Away drops the connection of every request.
func (p *Proxy) Away(prefix string) *Fault {
	return p.add("", prefix, "", func(*Fault, http.ResponseWriter, *http.Request, http.Handler) { drop() })
}

// Full refuses writes as MinIO does when its disks are full. Reads and deletions work.
func (p *Proxy) Full(prefix string) *Fault {
	return p.Refuse(http.MethodPut, prefix, http.StatusInsufficientStorage, "XMinioStorageFull")
}

// Refuse answers with an error of S3's, such as 403 and AccessDenied. The method is "" for any.
func (p *Proxy) Refuse(method, prefix string, status int, code string) *Fault {
	return p.add(method, prefix, "", func(_ *Fault, w http.ResponseWriter, r *http.Request, _ http.Handler) { refuse(w, r, status, code) })
}

// RefuseObjects is like Refuse for any method, but lets listings pass.
func (p *Proxy) RefuseObjects(prefix string, status int, code string) *Fault {
	return p.add("", prefix, "", func(_ *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("list-type") {
			next.ServeHTTP(w, r)
			return
		}
		refuse(w, r, status, code)
	})
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body) // a client that is still sending would see a reset, and not the answer
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, http.StatusText(status))
}

// CutUploads drops the connection of each write after so many bytes of its body. A smaller write works.
func (p *Proxy) CutUploads(prefix string, after int64) *Fault {
	return p.add(http.MethodPut, prefix, "", func(_ *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.ContentLength > after {
			r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, after), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		next.ServeHTTP(w, r)
	})
}

// CutDownloads drops the connection of each read after so many bytes of its answer. A smaller read works.
// The manager resumes a download that made progress, so only a cut after 0 bytes makes it fail.
func (p *Proxy) CutDownloads(prefix string, after int64) *Fault {
	return p.add(http.MethodGet, prefix, "", func(_ *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&interrupted{ResponseWriter: w, left: after, then: drop}, r)
	})
}

// StallDownloads sends so many bytes of each read's answer, and the rest when the fault ends.
func (p *Proxy) StallDownloads(prefix string, after int64) *Fault {
	return p.add(http.MethodGet, prefix, "", func(f *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&interrupted{ResponseWriter: w, left: after, then: func() { f.await(r) }}, r)
	})
}

// Hold keeps back the requests for keys with a prefix and a suffix until the fault ends. The method is "" for any.
// A request whose client has gone by then never reaches the store.
func (p *Proxy) Hold(method, prefix, suffix string) *Fault {
	return p.add(method, prefix, suffix, func(f *Fault, w http.ResponseWriter, r *http.Request, next http.Handler) {
		// The server notices that a client has gone only once it has read the body.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			drop()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		f.await(r)
		next.ServeHTTP(w, r)
	})
}

// interrupted calls a function before it sends more than some bytes.
type interrupted struct {
	http.ResponseWriter
	left int64
	then func()
}

func (w *interrupted) Write(data []byte) (int, error) {
	head := data[:min(int64(len(data)), w.left)]
	w.left -= int64(len(head))
	n, err := w.ResponseWriter.Write(head)
	if err != nil || n == len(data) {
		return n, err
	}
	_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write would fail too
	w.then()
	rest, err := w.ResponseWriter.Write(data[n:])
	return n + rest, err
}

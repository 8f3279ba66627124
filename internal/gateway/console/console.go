// Package console serves the web console. Its source is in console/ at the repository's root, and the
// bundle here is generated from that, so that building Parley takes no Node.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed bundle
var bundle embed.FS

// policy lets the page run its own files and call its own gateway, and nothing else. With Trusted Types
// and no policy to make them, no string can become HTML or script. An attached image is shown from a blob,
// because the request for it needs the token in a header.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' blob:; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var headers = map[string]string{
	"Content-Security-Policy":      policy,
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "no-referrer",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	// Looking up the host of a link that a model wrote would tell that host's owner what is in its name.
	"X-Dns-Prefetch-Control": "off",
	// A browser keeps each file and asks whether it has changed, so an upgrade shows at the next load.
	"Cache-Control": "no-cache",
}

// types are fixed here because package mime asks the system, and some Windows machines call a script text/plain.
var types = map[string]string{
	".html":  "text/html; charset=utf-8",
	".js":    "text/javascript; charset=utf-8",
	".css":   "text/css; charset=utf-8",
	".txt":   "text/plain; charset=utf-8",
	".svg":   "image/svg+xml",
	".woff2": "font/woff2",
}

// Handler serves the page at "/", and its files beside it. They hold no secret, and need no caller.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
		content, err := bundle.ReadFile("bundle/" + name)
		if err != nil {
			http.Error(w, "There is no such page. The console is at /, and the API below /v1/.", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", types[path.Ext(name)])
		w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}

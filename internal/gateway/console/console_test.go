package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(t *testing.T, path, etag string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(response, request)
	return response
}

func TestEveryFileHasATypeAndIsSentOnlyWhenItHasChanged(t *testing.T) {
	files, err := bundle.ReadDir("bundle")
	require.NoError(t, err)
	other := `"of another release"`
	for _, file := range files {
		response := get(t, "/"+file.Name(), other)
		assert.Equal(t, http.StatusOK, response.Code, file.Name())
		assert.NotEmpty(t, response.Header().Get("Content-Type"), file.Name())
		other = response.Header().Get("ETag")
		assert.Equal(t, http.StatusNotModified, get(t, "/"+file.Name(), other).Code, file.Name())
	}
}

func TestEveryAnswerForbidsFramesSniffingAndOtherOrigins(t *testing.T) {
	for path, code := range map[string]int{"/": 200, "/icon.svg": 200, "/missing": 404, "/../console.go": 404, "/.": 404} {
		response := get(t, path, "")
		assert.Equal(t, code, response.Code, path)
		assert.Equal(t, "nosniff", response.Header().Get("X-Content-Type-Options"), path)
		assert.Regexp(t, `^default-src 'none';.* frame-ancestors 'none';`, response.Header().Get("Content-Security-Policy"), path)
		assert.NotRegexp(t, `unsafe|[*:]`,
			strings.Replace(response.Header().Get("Content-Security-Policy"), "img-src 'self' blob:;", "", 1), path)
	}
}

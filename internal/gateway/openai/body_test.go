package openai

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley.dev/parley/internal/gateway/exchange"
)

func post(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
}

// readParts returns the messages of a chat whose second message has these parts.
func readParts(parts ...string) ([]message, error) {
	text := ` {"messages": [{"role":"system","content":"Hi."}, {"role":"user", "content": [` + strings.Join(parts, ", ") + `]}]}`
	body, _, err := newBodyReader().read(httptest.NewRecorder(), post(text), "messages")
	if err != nil {
		return nil, err
	}
	return readMessages(body, "messages"), *body.firstErr
}

func TestEveryFormOfAFileGivesItsBytes(t *testing.T) {
	for _, size := range []int{1, 4 * minMovedBytes} {
		content := "GIF89a" + strings.Repeat("\xff", size)
		encoded := base64.StdEncoding.EncodeToString([]byte(content))
		messages, err := readParts(
			`{"type":"image_url","image_url":{"url":"data:image/png;base64,`+encoded+`","detail":"auto"}}`,
			`{"type":"image_url","image_url":"`+strings.TrimRight(encoded, "=")+`"}`,
			`{"type":"input_image","file_id":null,"image_url":"`+strings.ReplaceAll(encoded, "/", `\/`)+`\n"}`,
			`{"type":"text","text":"Between."}`,
			`{"type":"file","file":{"filename":"a.txt","file_data":"`+encoded+`"}}`,
			`{"file_data":"data:;base64,`+encoded+`","type":"input_file"}`,
		)
		require.NoError(t, err)
		assert.Equal(t, "Between.", messages[1].text)
		require.Len(t, messages[1].files, 5)
		for _, f := range messages[1].files {
			read, err := io.ReadAll(f.open())
			require.NoError(t, err)
			assert.Equal(t, content, string(read))
			assert.Regexp(t, `^((image|file)-[0-9a-f]{8}\.gif|a\.txt)$`, f.Name)
		}
		assert.Len(t, filesOf(messages), 3, "one image is given three times")
	}
}

func TestAFileThatCannotBeTakenIsRefusedWithTheCause(t *testing.T) {
	for part, cause := range map[string]string{
		`{"type":"image_url","image_url":{"url":"https://a.example/a.png"}}`: "image_url.url cannot be a remote URL: the gateway fetches nothing",
		`{"type":"input_image","file_id":"file-1"}`:                          "file_id can only be left out: the gateway fetches nothing",
		`{"type":"input_file","file_url":"https://a.example/a.pdf"}`:         "file_url can only be left out: the gateway fetches nothing",
		`{"type":"file","file":{"file_id":"file-1"}}`:                        "file.file_id can only be left out",
		`{"type":"image_url"}`:                                               "image_url is required",
		`{"type":"input_file","filename":"a"}`:                               "file_data is required",
		`{"type":"input_file","file_data":""}`:                               "file_data is empty",
		`{"type":"input_file","file_data":"data:text/plain,Hi"}`:             "file_data must be a data URL in base64",
		`{"type":"input_image","image_url":"a.png"}`:                         "image_url is not valid base64",
		`{"type":"input_file","file_data":"AAAA","filename":".."}`:           "file_data cannot be attached",
	} {
		_, err := readParts(part)
		assert.ErrorContains(t, err, "messages[1].content[0]."+cause)
	}
}

func TestOnlyFilesMayTakeABodyPastTheUsualLimit(t *testing.T) {
	long := strings.Repeat("A", exchange.MaxBody)
	_, err := readParts(`{"type":"input_file","file_data":"` + long + `"}`)
	require.NoError(t, err)
	_, err = readParts(`{"type":"text","text":"` + long + `"}`)
	assert.Equal(t, errTooMuchText, err)
}

func TestATurnTakesNoMoreFilesThanItsLimit(t *testing.T) {
	var parts []string
	for n := range 33 {
		parts = append(parts, fmt.Sprintf(`{"type":"input_file","file_data":"AAAA","filename":"%d"}`, n))
	}
	messages, err := readParts(parts...)
	require.NoError(t, err)
	_, err = new(turnRequest).turn(nil, messages)
	assert.ErrorContains(t, err, "33 images and files, and a turn may have 32")
}

func TestLargeBodiesWaitForMemoryAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bodies := newBodyReader()
		// A body of unknown length takes the largest share.
		read := func(size int) (func(), error) {
			r := post("{}" + strings.Repeat(" ", size))
			r.ContentLength = -1
			_, release, err := bodies.read(httptest.NewRecorder(), r, "input")
			return release, err
		}
		_, err := read(exchange.MaxBody)
		require.Equal(t, errTooMuchText, err, "its share must be given back")
		_, err = read(smallBody)
		require.NoError(t, err)
		release, err := read(smallBody)
		require.NoError(t, err)

		_, err = read(smallBody)
		assert.Equal(t, errBusy, err)
		_, err = read(0)
		require.NoError(t, err)

		go release()
		_, err = read(smallBody)
		assert.NoError(t, err)
	})
}

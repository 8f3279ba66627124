package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"net/http"
	"slices"
	"strings"

	// These register the formats that the server takes.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	"github.com/tidwall/gjson"
	_ "golang.org/x/image/webp" // registers the format
)

// These are the limits of Anthropic's API, for a request with many images.
const (
	maxEncodedImage = 5 << 20
	maxImageSide    = 2000
)

// Media is an image or a PDF that a message carried.
type Media struct {
	// Name is a PDF's, if the request gave one. Digest is "sha256:" and the hash of the bytes that arrived.
	MediaType, Name, Digest string
	Size, Width, Height     int
}

func (m Media) String() string {
	if m.Width > 0 {
		return fmt.Sprintf("%s %dx%d", m.MediaType, m.Width, m.Height)
	}
	return strings.TrimSpace(m.MediaType + " " + m.Name)
}

// tokens follows Anthropic's rule for an image, and takes a PDF for one page.
func (m Media) tokens() int {
	if m.Width > 0 {
		return m.Width*m.Height/750 + 1
	}
	return 2000
}

// Media returns the images and PDFs of all of the request's messages, in order.
func (r *Request) Media() (all []Media) {
	for _, m := range r.Messages {
		all = append(all, m.Media...)
	}
	return all
}

// decodeMedia holds the bytes to the type that the request gave them.
func decodeMedia(mediaType, encoded, name string) (Media, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	media := Media{MediaType: mediaType, Name: name, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(data)), Size: len(data)}
	if err != nil {
		return media, errors.New("invalid base64 data")
	}
	if mediaType == "application/pdf" {
		if !bytes.HasPrefix(data, []byte("%PDF-")) {
			return media, errors.New("the PDF is not valid")
		}
		return media, nil
	}
	decoded, format, err := image.Decode(bytes.NewReader(data))
	if err != nil || mediaType != "image/"+format {
		return media, errors.New("could not process image")
	}
	media.Width, media.Height = decoded.Bounds().Dx(), decoded.Bounds().Dy()
	if len(encoded) > maxEncodedImage || max(media.Width, media.Height) > maxImageSide {
		return media, errors.New("the image is too large")
	}
	return media, nil
}

func decodeDataURL(url, name string) (Media, error) {
	header, encoded, _ := strings.Cut(url, ";base64,")
	mediaType, isData := strings.CutPrefix(header, "data:")
	if !isData {
		return Media{}, errors.New("only data URLs are supported")
	}
	return decodeMedia(mediaType, encoded, name)
}

// content is a string, or a list of parts.
type content[Part any] struct {
	text  string
	parts []Part
}

func (c *content[Part]) UnmarshalJSON(data []byte) (err error) {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	c.parts, err = strictly[[]Part](data)
	return err
}

// add takes the result of decoding a part.
func (m *Message) add(media Media, err error) error {
	m.Media = append(m.Media, media)
	return err
}

// mediaOf reads the parts of any API, and refuses none.
func mediaOf(parts gjson.Result) (found []Media) {
	for _, part := range parts.Array() {
		name := first(part, "file.filename", "filename", "title").Str
		if source := part.Get("source"); source.Get("type").Str == "base64" {
			media, _ := decodeMedia(source.Get("media_type").Str, source.Get("data").Str, name)
			found = append(found, media)
		} else if url := first(part, "image_url.url", "image_url", "file.file_data", "file_data"); url.Exists() {
			media, _ := decodeDataURL(url.Str, name)
			found = append(found, media)
		}
	}
	return found
}

// refusalOfMedia returns the error for the first image or PDF that a script refuses.
func (s *Server) refusalOfMedia(r *Request) (Reply, bool) {
	for _, script := range s.scripts {
		if script.Model != "" && script.Model != r.Model {
			continue
		}
		for _, media := range r.Media() {
			var message string
			switch {
			case slices.Contains(script.Refuses, media.Digest):
				message = "Could not process " + strings.Split(media.MediaType, "/")[0]
			case slices.ContainsFunc(script.Refuses, func(prefix string) bool { return strings.HasPrefix(media.MediaType, prefix) }):
				message = "This model does not support input of type " + media.MediaType
			default:
				continue
			}
			body := encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": message}})
			return Reply{Status: http.StatusBadRequest, Header: map[string]string{"Content-Type": "application/json"}, Body: string(body)}, true
		}
	}
	return Reply{}, false
}

// seen is how an improvised answer reports a message's media.
func (m *Message) seen() (text string) {
	for _, media := range m.Media {
		text += fmt.Sprintf("\nI was sent: %s", media)
	}
	return text
}

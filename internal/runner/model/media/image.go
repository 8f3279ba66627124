package media

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"slices"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"runtime/debug"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/compaction"
)

const (
	// maxSide is what Anthropic takes in a request with many images. OpenAI scales to about the same.
	maxSide = 2000
	// maxImageBytes lets all of a turn's images fit in one request.
	maxImageBytes = compaction.MaxMediaBytes / live.MaxAttachments
	// maxDecodedBytes is what one image may take of a runner's default memory. A photo of 64 million pixels fits.
	maxDecodedBytes = 192 << 20
	// maxDecodedSide bounds the decoders' buffers for a row.
	maxDecodedSide = 1 << 16
)

// scaled returns the size at which an image is sent.
func scaled(width, height int) (int, int) {
	longest := max(width, height, maxSide)
	return max(width*maxSide/longest, 1), max(height*maxSide/longest, 1)
}

// convert returns an image as a PNG or a JPEG that every provider takes. It returns no data for one that is sent as it is.
// The error says why the image cannot be shown.
func convert(original []byte) (mediaType string, data []byte, err error) {
	// The message stays in the history, so a panic would come back after every restart.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be decoded (%v)", cause)
		}
	}()
	config, format, err := image.DecodeConfig(bytes.NewReader(original))
	if err != nil {
		return "", nil, fmt.Errorf("it cannot be decoded (%w)", err)
	}
	head, longest, pixels := headerOf(format, original), max(config.Width, config.Height), int64(config.Width)*int64(config.Height)
	// The pod sets Go's limit from the container's. A runner that an image kills would meet that image again at every start.
	room := min(maxDecodedBytes, debug.SetMemoryLimit(-1)/2)
	if longest > maxDecodedSide || pixels*head.pixelBytes > room {
		return "", nil, fmt.Errorf("it has too many pixels: such an image may have %d million, and %d on a side",
			room/head.pixelBytes/1e6, maxDecodedSide)
	}
	decoded, _, err := image.Decode(bytes.NewReader(original))
	if err != nil {
		return "", nil, fmt.Errorf("it cannot be decoded (%w)", err)
	}
	if decoded.Bounds().Empty() {
		return "", nil, errors.New("it has no pixels")
	}
	if (format == "png" || format == "jpeg") && longest <= maxSide && len(original) <= maxImageBytes && head.orientation <= 1 {
		return "image/" + format, nil, nil
	}
	width, height := scaled(decoded.Bounds().Dx(), decoded.Bounds().Dy())
	return encode(resized(decoded, width, height, head.orientation), format != "jpeg")
}

// resized scales an image and turns it upright. Scale would be faster than Transform, but its buffer grows with the source.
func resized(source image.Image, width, height int, orientation uint16) *image.RGBA {
	from := source.Bounds()
	x, y := float64(width)/float64(from.Dx()), float64(height)/float64(from.Dy())
	across, down := [3]float64{x, 0, -x * float64(from.Min.X)}, [3]float64{0, y, -y * float64(from.Min.Y)}
	mirrored := func(row [3]float64, size int) [3]float64 { return [3]float64{-row[0], -row[1], float64(size) - row[2]} }
	if orientation >= 5 && orientation <= 8 {
		across, down, width, height = down, across, height, width
	}
	if slices.Contains([]uint16{2, 3, 6, 7}, orientation) {
		across = mirrored(across, width)
	}
	if slices.Contains([]uint16{3, 4, 7, 8}, orientation) {
		down = mirrored(down, height)
	}
	target := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.BiLinear.Transform(target, f64.Aff3{across[0], across[1], across[2], down[0], down[1], down[2]}, source, from, draw.Src, nil)
	return target
}

// encode keeps text sharp with a PNG where that is small enough, and otherwise gives up quality, and last of all size.
func encode(picture *image.RGBA, tryPNG bool) (mediaType string, data []byte, err error) {
	var out bytes.Buffer
	if tryPNG {
		if err := png.Encode(&out, picture); err != nil || out.Len() <= maxImageBytes {
			return conversation.PNG, out.Bytes(), err
		}
	}
	// A JPEG would show what is transparent as black.
	flat := image.NewRGBA(picture.Bounds())
	draw.Draw(flat, flat.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Bounds(), picture, image.Point{}, draw.Over)
	for _, quality := range []int{85, 70, 50} {
		out.Reset()
		if err := jpeg.Encode(&out, flat, &jpeg.Options{Quality: quality}); err != nil || out.Len() <= maxImageBytes {
			return conversation.JPEG, out.Bytes(), err
		}
	}
	return encode(resized(flat, max(flat.Rect.Dx()*2/3, 1), max(flat.Rect.Dy()*2/3, 1), 0), false)
}

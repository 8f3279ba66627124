package media

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/draw"
)

func asPNG(t *testing.T, picture image.Image) []byte {
	var out bytes.Buffer
	require.NoError(t, png.Encode(&out, picture))
	return out.Bytes()
}

func asJPEG(t *testing.T, picture image.Image) []byte {
	var out bytes.Buffer
	require.NoError(t, jpeg.Encode(&out, picture, nil))
	return out.Bytes()
}

func convertedImage(t *testing.T, original []byte) (image.Image, string) {
	mediaType, data, err := convert(original)
	require.NoError(t, err)
	require.LessOrEqual(t, len(data), maxImageBytes)
	picture, format, err := image.Decode(bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, "image/"+format, mediaType)
	return picture, format
}

func TestAnImageIsConvertedOnlyIfSomeProviderWouldRefuseIt(t *testing.T) {
	_, data, err := convert(asPNG(t, image.NewGray(image.Rect(0, 0, 2000, 30))))
	require.NoError(t, err)
	assert.Nil(t, data)

	picture, format := convertedImage(t, asPNG(t, image.NewGray(image.Rect(0, 0, 1, 9000))))
	assert.Equal(t, "png", format)
	assert.Equal(t, image.Pt(1, 2000), picture.Bounds().Size())

	var animation bytes.Buffer
	require.NoError(t, gif.Encode(&animation, image.NewGray(image.Rect(0, 0, 9, 9)), nil))
	_, format = convertedImage(t, animation.Bytes())
	assert.Equal(t, "png", format)

	noise := image.NewNRGBA(image.Rect(0, 0, 700, 700))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	draw.Draw(noise, image.Rect(0, 0, 32, 32), image.Transparent, image.Point{}, draw.Src)
	picture, format = convertedImage(t, asPNG(t, noise))
	assert.Equal(t, "jpeg", format)
	assert.Equal(t, color.Gray{Y: 255}, color.GrayModel.Convert(picture.At(8, 8)), "what is transparent becomes white")
}

func TestAPhotoIsTurnedUpright(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 64, 32))
	draw.Draw(stored, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	plain := asJPEG(t, stored)
	// These are the places to which each orientation moves the top left corner.
	for orientation, corner := range map[byte]image.Point{
		2: {60, 4}, 3: {60, 28}, 4: {4, 28}, 5: {4, 4}, 6: {28, 4}, 7: {28, 60}, 8: {4, 60},
	} {
		exif := []byte("\xff\xe1\x00\x1eExif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00")
		picture, _ := convertedImage(t, slices.Concat(plain[:2], exif, []byte{orientation, 0, 0}, plain[2:]))
		assert.Equal(t, orientation >= 5, picture.Bounds().Dy() == 64, orientation)
		brightness, _, _, _ := picture.At(corner.X, corner.Y).RGBA()
		assert.Greater(t, brightness, uint32(0xe000), orientation)
	}
}

func TestAnImageThatIsBrokenOrWouldFillMemoryIsRefusedUndecoded(t *testing.T) {
	small := asPNG(t, image.NewGray(image.Rect(0, 0, 64, 64)))
	claimingPNG := func(width, height uint32, depth, interlace byte) []byte {
		data := slices.Clone(small)
		binary.BigEndian.PutUint32(data[16:], width)
		binary.BigEndian.PutUint32(data[20:], height)
		data[24], data[28] = depth, interlace
		binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
		return data
	}
	claimingJPEG := func(side uint16, frame byte, suffix string) []byte {
		data := asJPEG(t, image.NewRGBA(image.Rect(0, 0, 8, 8)))
		at := bytes.Index(data, []byte{0xff, 0xc0})
		data[at+1] = frame
		binary.BigEndian.PutUint16(data[at+5:], side)
		binary.BigEndian.PutUint16(data[at+7:], side)
		return append(data, suffix...)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, data := range map[string][]byte{
		"large": claimingPNG(30000, 30000, 8, 0), "wide": claimingPNG(40e6, 1, 8, 0), "deep": claimingPNG(6000, 6000, 16, 0),
		"interlaced": claimingPNG(6000, 6000, 8, 1), "baseline": claimingJPEG(9000, 0xc0, ""), "progressive": claimingJPEG(4000, 0xc2, ""),
		"RGB": claimingJPEG(6000, 0xc0, "\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"),
	} {
		_, _, err := convert(data)
		assert.ErrorContains(t, err, "too many pixels", name)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))

	_, _, err := convert(small[:len(small)-20])
	assert.ErrorContains(t, err, "cannot be decoded")
}

func TestAnImageIsHeldToTheRunnersMemoryLimit(t *testing.T) {
	picture := asPNG(t, image.NewRGBA(image.Rect(0, 0, 2500, 2500)))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(32 << 20))
	_, _, err := convert(picture)
	assert.ErrorContains(t, err, "too many pixels")
}

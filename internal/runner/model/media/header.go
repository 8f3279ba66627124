package media

import (
	"bytes"
	"encoding/binary"
)

// header is what must be known about an image before it is decoded, and what the standard decoders do not report.
type header struct {
	// pixelBytes is the most memory that the decoder takes for a pixel.
	pixelBytes int64
	// orientation is EXIF's, from 1 to 8, or 0 if there is none.
	orientation uint16
}

// headerOf takes data that image.DecodeConfig has accepted.
func headerOf(format string, data []byte) header {
	switch format {
	case "png":
		const depthAt, interlaceAt = 24, 28
		h := header{pixelBytes: 4}
		// The decoder skips any unknown chunks before the header.
		if !bytes.HasPrefix(data[12:], []byte("IHDR")) {
			return header{pixelBytes: 16}
		}
		if data[depthAt] == 16 {
			h.pixelBytes *= 2
		}
		if data[interlaceAt] != 0 {
			h.pixelBytes *= 2
		}
		return h
	case "jpeg":
		return jpegHeader(data)
	case "gif":
		return header{pixelBytes: 2}
	}
	return header{pixelBytes: 10}
}

// jpegHeader reads the segments up to the frame's. It assumes the worst of a file that it cannot follow.
func jpegHeader(data []byte) header {
	const baseline, extended, progressive, exif = 0xc0, 0xc1, 0xc2, 0xe1
	h := header{pixelBytes: 24}
	for rest := data[2:]; len(rest) >= 4 && rest[0] == 0xff; {
		marker, end := rest[1], 2+int(binary.BigEndian.Uint16(rest[2:]))
		if marker < baseline || marker >= 0xd0 && marker <= 0xda || marker == 0xff || end < 4 || end > len(rest) {
			break
		}
		segment := rest[4:end]
		rest = rest[end:]
		if tiff, ok := bytes.CutPrefix(segment, []byte("Exif\x00\x00")); ok && marker == exif {
			h.orientation = orientationOf(tiff)
		}
		if marker != baseline && marker != extended && marker != progressive || len(segment) < 9 {
			continue
		}
		channels := int64(segment[5])
		h.pixelBytes = channels
		if marker == progressive {
			h.pixelBytes += 4 * channels
		}
		// Colours other than gray and YCbCr are converted into a second image.
		if channels == 4 || segment[6] == 'R' || declaresRGB(data) {
			h.pixelBytes += 4
		}
		break
	}
	return h
}

// declaresRGB looks for Adobe's segment, which may come anywhere.
func declaresRGB(data []byte) bool {
	const transformAt = 6
	for found := true; found; {
		if _, data, found = bytes.Cut(data, []byte("Adobe")); found && len(data) > transformAt && data[transformAt] == 0 {
			return true
		}
	}
	return false
}

// orientationOf reads one tag of the first directory of EXIF data.
func orientationOf(tiff []byte) uint16 {
	const orientationTag, entryBytes = 0x0112, 12
	if len(tiff) < 8 {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(int64(order.Uint32(tiff[4:])), int64(len(tiff)-2)):]
	entries := directory[2:]
	for range min(int(order.Uint16(directory)), len(entries)/entryBytes) {
		if order.Uint16(entries) == orientationTag {
			return order.Uint16(entries[8:])
		}
		entries = entries[entryBytes:]
	}
	return 0
}

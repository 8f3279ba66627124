package git

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/runner/secrets"
)

const (
	dataBand, progressBand, errorBand = 1, 2, 3

	// minMaskBytes keeps a placeholder token such as "ok" from garbling the report of a push.
	minMaskBytes = 8
)

// relay copies a reply packet by packet. A server also reports errors inside a reply whose status is
// 200, and those are redacted. Objects pass untouched.
func relay(to io.Writer, from io.Reader, e exchange, hidden []string) error {
	in := bufio.NewReaderSize(from, 1<<16)
	for {
		header, err := in.Peek(lengthBytes)
		if len(header) == 0 && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if string(header) == "PACK" {
			// With no side band, the pack follows the packets bare.
			_, err := io.Copy(to, in)
			return err
		}
		length, err := strconv.ParseUint(string(header), 16, 16)
		if err != nil {
			return errNotPackets
		}
		packet, err := in.Peek(max(int(length), lengthBytes))
		if err != nil {
			return err
		}
		if _, err := to.Write(scrub(packet, e, hidden)); err != nil {
			return err
		}
		_, _ = in.Discard(len(packet))
	}
}

func scrub(packet []byte, e exchange, hidden []string) []byte {
	payload := packet[lengthBytes:]
	switch {
	case len(payload) == 0 || len(hidden) == 0:
	case payload[0] == progressBand || payload[0] == errorBand || bytes.HasPrefix(payload, []byte("ERR ")):
		text := clip.Head(secrets.Redact(string(payload), hidden), maxPayloadBytes)
		return fmt.Appendf(nil, "%04x%s", lengthBytes+len(text), text)
	case payload[0] != dataBand || e.service == pushService:
		// The report of a push is packets within packets, so its length must not change.
		for _, secret := range hidden {
			if len(secret) >= minMaskBytes {
				packet = bytes.ReplaceAll(packet, []byte(secret), bytes.Repeat([]byte("*"), len(secret)))
			}
		}
	}
	return packet
}

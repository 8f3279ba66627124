package git

import (
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	// A packet starts with its length, these bytes included, in hexadecimal.
	lengthBytes     = 4
	maxPayloadBytes = 65516

	// flushPacket ends a list of packets, and delimiterPacket a section of one.
	flushPacket, delimiterPacket = "0000", "0001"
)

var errNotPackets = errors.New("the data is not in git's packet format")

func packet(payload string) string { return fmt.Sprintf("%04x%s", lengthBytes+len(payload), payload) }

// readList passes on the payload of each packet up to a flush packet. It reads nothing past that.
func readList(from io.Reader, each func(payload string) error) error {
	buffer := make([]byte, maxPayloadBytes)
	for {
		if _, err := io.ReadFull(from, buffer[:lengthBytes]); err != nil {
			return err
		}
		length, err := strconv.ParseUint(string(buffer[:lengthBytes]), 16, 16)
		switch {
		case err == nil && length == 0:
			return nil
		case err != nil || length < lengthBytes || length > lengthBytes+maxPayloadBytes:
			return errNotPackets
		}
		payload := buffer[:length-lengthBytes]
		if _, err := io.ReadFull(from, payload); err != nil {
			return err
		}
		if err := each(string(payload)); err != nil {
			return err
		}
	}
}

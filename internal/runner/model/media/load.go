package media

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"

	"parley.dev/parley/internal/bom"
	"parley.dev/parley/internal/protocol/conversation"
	"parley.dev/parley/internal/runner/model/provider"
)

// The cache of converted images starts anew past either of these.
const (
	maxCacheBytes  = 64 << 20
	maxCacheImages = 1024
)

var errMissing = errors.New("its bytes are missing from the session's volume")

// cache keeps converted images on the volume, because converting a photo takes a second and every call sends it again.
type cache struct {
	// file has no name, so it goes with the process. One that is replaced is closed once no request refers to it.
	file   *os.File
	size   int64
	images map[string]converted
}

type converted struct {
	media provider.Media
	err   error
}

// stored returns an attachment's bytes as they are.
func (p *Presenter) stored(file *conversation.Attachment) (provider.Media, error) {
	digest := file.Digest
	content, err := p.Store.Open(digest)
	if err != nil {
		return provider.Media{}, errMissing
	}
	defer content.Close()
	if info, err := content.Stat(); err != nil || info.Size() != file.Size {
		return provider.Media{}, errMissing
	}
	return provider.Media{Type: file.MediaType, Size: file.Size, Open: func() (io.ReadCloser, error) { return p.Store.Open(digest) }}, nil
}

func readAll(media provider.Media) ([]byte, error) {
	content, err := media.Open()
	if err != nil {
		return nil, errMissing
	}
	defer content.Close()
	data := make([]byte, media.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, errMissing
	}
	return data, nil
}

func (p *Presenter) text(file *conversation.Attachment) (string, error) {
	media, err := p.stored(file)
	if err != nil {
		return "", err
	}
	data, err := readAll(media)
	return strings.ToValidUTF8(string(bom.Decode(data)), "\uFFFD"), err
}

// media returns an image or a PDF in the form in which it is sent.
func (p *Presenter) media(file *conversation.Attachment) (provider.Media, error) {
	media, err := p.stored(file)
	if err != nil || !file.IsImage() {
		return media, err
	}
	// The lock also keeps children from decoding several images at once.
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.cache.images[file.Digest]; ok {
		return known.media, known.err
	}
	original, err := readAll(media)
	if err != nil {
		return media, err
	}
	if p.cache.images == nil || p.cache.size > maxCacheBytes || len(p.cache.images) > maxCacheImages {
		p.cache = cache{images: map[string]converted{}}
	}
	var data []byte
	media.Type, data, err = convert(original)
	if data != nil {
		content, cached := p.cache.add(p.Store.Dir, data)
		media.Size = int64(len(data))
		media.Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(content, 0, content.Size())), nil
		}
		if !cached {
			return media, err
		}
	}
	p.cache.images[file.Digest] = converted{media, err}
	return media, err
}

// add returns where the data can be read. That is memory if the volume is full.
func (c *cache) add(dir string, data []byte) (content *io.SectionReader, cached bool) {
	var err error
	if c.file == nil {
		if c.file, err = os.CreateTemp(dir, ".scaled-"); err == nil {
			err = os.Remove(c.file.Name())
		}
	}
	if err == nil {
		_, err = c.file.WriteAt(data, c.size)
	}
	size := int64(len(data))
	if err != nil {
		return io.NewSectionReader(bytes.NewReader(data), 0, size), false
	}
	c.size += size
	return io.NewSectionReader(c.file, c.size-size, size), true
}

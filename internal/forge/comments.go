package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/clip"
	"parley.dev/parley/internal/forge/marker"
)

// MaxBodyBytes is within what both forges take in a comment or in a pull request's body. Longer text is cut, with a note.
const MaxBodyBytes = 65_000

const cutNote = "\n\n*The rest was cut, because it is too long to post here.*"

// PutComment leaves an issue or a pull request with exactly one comment of the bot's that has this key, and gives it the
// text. It is safe to repeat after any failure. It returns the comment's URL.
func (r *Repository) PutComment(ctx context.Context, number int64, key, text string) (string, error) {
	url, err := r.putComment(ctx, number, key, compose(key, text))
	return url, failed(fmt.Sprintf("commenting on #%d", number), err)
}

func (r *Repository) putComment(ctx context.Context, number int64, key, body string) (string, error) {
	if key == "" {
		return "", errors.New("a comment needs a key")
	}
	bot, err := r.Bot(ctx)
	if err != nil {
		return "", err
	}
	comments, err := r.api.comments(ctx, number)
	if err != nil {
		return "", err
	}
	own := slices.DeleteFunc(comments, func(c comment) bool {
		found, _ := marker.Split(c.body)
		return found != key || !strings.EqualFold(c.author, bot)
	})
	// Pages that shift while they are read can list a comment twice.
	slices.SortFunc(own, func(a, b comment) int { return cmp.Compare(a.id, b.id) })
	own = slices.CompactFunc(own, func(a, b comment) bool { return a.id == b.id })
	if len(own) == 0 {
		created, err := r.api.createComment(ctx, number, body)
		return created.url, err
	}
	// A request that timed out can still take effect after its retry has.
	for _, duplicate := range own[1:] {
		if err := r.api.deleteComment(ctx, duplicate.id); err != nil && !IsNotFound(err) {
			return "", err
		}
	}
	if own[0].body == body {
		return own[0].url, nil
	}
	return own[0].url, r.api.editComment(ctx, own[0].id, body)
}

// compose returns the body to store. A forge's database may refuse a NUL.
func compose(key, text string) string {
	body := marker.Add(key, strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD"))
	if len(body) <= MaxBodyBytes {
		return body
	}
	const fence = "\n```"
	body = clip.Head(body, MaxBodyBytes-len(fence)-len(cutNote))
	if strings.Count("\n"+body, fence)%2 == 1 {
		body += fence
	}
	return body + cutNote
}

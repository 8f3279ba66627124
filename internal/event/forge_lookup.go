package event

import (
	"context"
	"slices"
	"time"
)

// Lookup answers what a forge's payload does not say.
type Lookup interface {
	// Bot returns the login of the trigger's account.
	Bot(ctx context.Context) (string, error)
	CanWrite(ctx context.Context, login string) (bool, error)
	// Head returns a pull request's head as it is now.
	Head(ctx context.Context, number int64) (Head, error)
	// Committer returns the email address of the committer of a pull request's commit, or "" if that is not known.
	Committer(ctx context.Context, number int64, commit string) (string, error)
	// Review returns a review's comments on lines, and the commit that was reviewed if the payload may lack that.
	Review(ctx context.Context, review ReviewRef) (comments []LineComment, commit string, err error)
	// LabelsAdded returns the labels that a user put on an issue or a pull request between two times.
	LabelsAdded(ctx context.Context, number int64, login string, from, to time.Time) ([]string, error)
}

// Head is the code that a pull request proposes.
type Head struct {
	Branch, Base, Commit string
	// Fork says that the head is no branch of the trigger's repository.
	Fork bool
	// PushedAt is when the head's repository was last pushed to. It is zero if that is not known.
	PushedAt time.Time
}

// ReviewRef identifies a review of a pull request. Gitea's payload has no ID, and then the other fields must do.
type ReviewRef struct {
	Number, ID   int64
	Author, Body string
	At           time.Time
}

// Preview is Work for someone who cannot ask the forge. It also returns what it assumed in place of the answers.
// It takes the payload as new, whatever its age.
func (f *Forge) Preview(body []byte) (Work, []string, error) {
	d, err := parseDelivery(body)
	if err != nil {
		return Work{}, nil, err
	}
	guess := &guesses{delivery: d}
	work, err := f.Work(context.Background(), guess, d.at, body)
	return work, guess.made, err
}

// guesses is a Lookup that gives the answers under which an event runs.
type guesses struct {
	*delivery
	made []string
}

func (g *guesses) Bot(context.Context) (string, error) {
	for _, name := range namesIn(prose(g.text)) {
		if name != g.sender {
			g.made = append(g.made, "the bot is "+name)
			return name, nil
		}
	}
	g.made = append(g.made, "the sender is not the bot")
	return "[unknown]", nil
}

func (g *guesses) CanWrite(context.Context, string) (bool, error) {
	g.made = append(g.made, "the sender has write access")
	return true, nil
}

func (g *guesses) Head(context.Context, int64) (Head, error) {
	if g.head != nil {
		g.made = append(g.made, "nothing has been pushed since")
		return *g.head, nil
	}
	g.made = append(g.made, "the pull request is from a branch of this repository, here called BRANCH")
	return Head{Branch: "BRANCH", Base: "BASE", Commit: "0000000000000000000000000000000000000000"}, nil
}

func (g *guesses) Committer(context.Context, int64, string) (string, error) {
	g.made = append(g.made, "no agent made the commit")
	return "", nil
}

func (g *guesses) Review(context.Context, ReviewRef) ([]LineComment, string, error) {
	g.made = append(g.made, "the review has no comments on lines")
	return nil, "", nil
}

func (g *guesses) LabelsAdded(context.Context, int64, string, time.Time, time.Time) ([]string, error) {
	g.made = append(g.made, "the sender has just added the labels")
	return slices.Clone(g.labels), nil
}

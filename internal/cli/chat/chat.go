// Package chat is the interactive side of a session.
//
// One goroutine owns the screen and all state. Whatever waits for the cluster runs beside it, and hands
// back a function to call. The screen follows the session's log, so it shows other writers' turns too.
package chat

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/outgoing"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/safe"
	"parley.dev/parley/internal/cli/screen"
)

const (
	frameTime = 50 * time.Millisecond
	// exitGracePeriod is how long leaving waits for a prompt, a cancel or a decision to reach the cluster.
	exitGracePeriod = 3 * time.Second
)

type chat struct {
	client  *client.Client
	session *client.Session
	screen  *screen.Screen
	feed    render.Feed

	// ctx ends with the chat, and leave ends it.
	ctx   context.Context
	leave context.CancelCauseFunc
	posts chan func()
	// pendingRequests counts the requests that leaving waits for. background holds those that leaving cancels.
	pendingRequests int
	background      sync.WaitGroup

	status *v1alpha1.AgentSession
	// waiting are the prompts that have not started.
	waiting []prompt
	// jobs are the sends and switches that have not returned. steers holds those for the running turn, which wait for no other.
	jobs, steers queue
	// running is the turn that has started, and since when the present wait began.
	running    string
	since      time.Time
	cancelling bool
	// offline is why the log cannot be read now.
	offline string

	editor   screen.Editor
	question *question
	// files go with the next prompt.
	files outgoing.Files
	// confirmExit is true after a Ctrl-C that had nothing to stop. exitStarted is when the user asked to leave.
	confirmExit bool
	exitStarted time.Time
}

var errLeft = errors.New("the user left")

// Run holds a conversation until the user leaves, or the session is closed or deleted.
func Run(ctx context.Context, c *client.Client, session *client.Session, in *os.File, out *screen.Screen) error {
	status, err := session.Get(ctx)
	if err != nil {
		return err
	}
	restore, err := out.Raw(in)
	if err != nil {
		return err
	}
	ch := &chat{client: c, session: session, screen: out, status: status, posts: make(chan func(), 256)}
	defer ch.background.Wait()
	defer restore()
	ch.ctx, ch.leave = context.WithCancelCause(ctx)
	defer ch.leave(nil)
	sink := render.Sink{Style: ch.style, Print: out.Print}
	ch.feed = render.Feed{Answers: &sink, Notes: sink, Conversation: true, Spaced: true}
	ch.feed.Block([]string{
		ch.style().Paint(render.Bold, "Session "+safe.Line(session.Name())) +
			ch.style().Paint(render.Dim, " in "+safe.Line(c.Namespace())+" · /help lists the commands and keys"),
	})

	keys := make(chan screen.Key, 256)
	go ch.readKeys(in, keys)
	go ch.watch()
	go ch.follow(status)
	ch.loop(keys)
	ch.feed.Flush()
	if err := context.Cause(ch.ctx); !errors.Is(err, errLeft) {
		return err
	}
	if len(ch.jobs) > 0 {
		ch.say(render.Yellow, "! ", "What the session had not taken yet was withdrawn.")
	}
	if len(ch.steers) > 0 {
		ch.say(render.Yellow, "! ", "A steer may not have reached the session.")
	}
	if ch.running != "" && !ch.cancelling {
		ch.say(render.Dim, "· ", "The turn goes on without you.")
	}
	return nil
}

func (c *chat) loop(keys <-chan screen.Key) {
	for ticks := time.Tick(frameTime); ; {
		select {
		case key := <-keys:
			c.press(key)
			if len(keys) == 0 {
				c.draw()
			}
		case do := <-c.posts:
			do()
		case <-ticks:
			c.draw()
		case <-c.ctx.Done():
			return
		}
		if !c.exitStarted.IsZero() && (c.pendingRequests == 0 && c.firstJob() == nil || time.Since(c.exitStarted) > exitGracePeriod) {
			c.leave(errLeft)
		} else if err := c.screen.Err(); err != nil {
			c.leave(err)
		}
	}
}

func (c *chat) readKeys(in io.Reader, keys chan<- screen.Key) {
	for reader := bufio.NewReader(in); ; {
		key, err := screen.ReadKey(reader)
		if err != nil {
			c.leave(errLeft)
			return
		}
		select {
		case keys <- key:
		case <-c.ctx.Done():
			return
		}
	}
}

// post has the chat's own goroutine call a function.
func (c *chat) post(do func()) {
	select {
	case c.posts <- do:
	case <-c.ctx.Done():
	}
}

// runAsync makes a request in another goroutine, and calls then with its outcome in the chat's own.
func (c *chat) runAsync(request func(context.Context) error, then func(error)) {
	c.pendingRequests++
	go func() {
		err := request(c.ctx)
		c.post(func() { c.pendingRequests--; then(err) })
	}()
}

func (c *chat) style() render.Style { return render.StyleOf(c.screen) }

func (c *chat) say(attr render.Attribute, mark, text string) {
	c.feed.Block(c.style().Notice(attr, mark, safe.Exact(text)))
}

func (c *chat) showError(err error) {
	if err != nil {
		c.say(render.Red, "✗ ", err.Error())
	}
}

package external

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"parley.dev/parley/internal/runner/harness/driver"
	"parley.dev/parley/internal/runner/sandboxclient"
	"parley.dev/parley/internal/runner/secrets"
)

const (
	// maxLineBytes is the longest line of output that is read. A longer one is passed over.
	maxLineBytes = 32 << 20
	// exitTimeout is how long a CLI that does not stay up may take to save its state and go, once it has finished its turn.
	exitTimeout = 10 * time.Second
	// subagentTimeout is how long a run that winds down waits for its subagents' calls. Codex waits for a command at most half of that.
	subagentTimeout = time.Minute
	// maxQueuedInput is how many messages may wait for a CLI to read them. A working CLI leaves one or two.
	maxQueuedInput = 64
)

// idleTimeout is how long a CLI stays up with nothing to do.
var idleTimeout = time.Minute

// process is one start of a CLI. It serves one run, or one after another if its reader is a driver.Resident.
type process struct {
	port    *port
	program *sandboxclient.Program
	// These say which runs it can serve, and only runs use them. turn is the last that it worked on.
	fingerprint, instructions fingerprint
	session, turn             string

	// listen begins to read the output, once there is a run to take it.
	listen func()
	input  chan []byte
	// ended is closed when the output has ended, and end then says why.
	ended chan struct{}
	end   error

	mu     sync.Mutex
	reader driver.Reader
	// resident is the reader, or nil for a CLI that exits after one run.
	resident driver.Resident
	// take is nil between runs. done gets the event that ends a run.
	take func(driver.Event) (done bool)
	done chan driver.Event
	// quiet, if a run waits on it, is closed when no conversation of the CLI's goes on.
	quiet chan struct{}
	// resting is true from the end of a run until another claims the process. idle is its timer, if it has nothing to do.
	resting, stopped bool
	idle             *time.Timer
}

func newProcess(at *port, reader driver.Reader) *process {
	p := &process{port: at, reader: reader, input: make(chan []byte, maxQueuedInput), ended: make(chan struct{})}
	p.resident, _ = reader.(driver.Resident)
	p.listen = sync.OnceFunc(func() {
		go p.read()
		go p.write()
	})
	return p
}

// work passes a run's events to take, until that reports the run's end. It returns when the process rests, or has ended.
// If the run was wound down, the turn goes on, so its subagents are first let stop by themselves.
func (p *process) work(prompt string, take func(driver.Event) (done bool), woundDown func() bool) (staysUp bool) {
	done := make(chan driver.Event, 1)
	p.mu.Lock()
	p.take, p.done = take, done
	if p.resident != nil {
		p.send(p.resident.Prompt(prompt))
	}
	p.mu.Unlock()
	p.listen()
	select {
	case <-p.ended:
		return false
	case last := <-done:
		if p.resident != nil && last.Done && woundDown() {
			p.awaitSubagents()
		}
		switch {
		case p.resident == nil:
			defer time.AfterFunc(exitTimeout, p.stop).Stop()
		case !last.Done:
			p.stop()
		case p.rest():
			return true
		}
	}
	<-p.ended
	return false
}

func (p *process) awaitSubagents() {
	quiet := make(chan struct{})
	p.mu.Lock()
	p.quiet = quiet
	p.review()
	p.mu.Unlock()
	select {
	case <-quiet:
	case <-p.ended:
	case <-time.After(subagentTimeout):
	}
}

func (p *process) read() {
	p.end = readLines(p.program, p.line)
	p.stop()
	_ = p.program.Close() // it has nothing more to say
	p.port.close()
	close(p.ended)
}

func (p *process) line(line []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range p.reader.Line(line) {
		switch {
		case event.Send != nil:
			p.send(event.Send)
		case p.take != nil && p.take(event) && p.done != nil:
			p.done <- event
			p.done = nil
			// A CLI that exits may yet take back how its run ended.
			if p.resident != nil {
				p.take = nil
			}
		}
	}
	if p.resting || p.quiet != nil {
		p.review()
	}
}

// send never blocks, because a CLI may not read on until its output has been read. The caller holds the mutex.
func (p *process) send(data []byte) {
	select {
	case p.input <- data:
	default:
		p.stopLocked()
	}
}

func (p *process) write() {
	for {
		select {
		case data := <-p.input:
			_, _ = p.program.Write(data) // if this fails, the output ends too
		case <-p.ended:
			return
		}
	}
}

// rest reports whether the process can wait for another run. If it cannot, it has been stopped.
func (p *process) rest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resting, p.quiet = true, nil
	p.review()
	return !p.stopped
}

// review decides what becomes of a process whose run has ended. The caller holds the mutex.
func (p *process) review() {
	switch activity := p.resident.Activity(); {
	case p.quiet != nil:
		if activity != driver.Working {
			close(p.quiet)
			p.quiet = nil
		}
	case activity == driver.Working:
		p.stopLocked()
	case activity == driver.Idle && p.idle == nil && !p.stopped:
		p.idle = time.AfterFunc(idleTimeout, p.stop)
	}
}

// claim reports whether the process can take another run. If so, it is no longer stopped for being idle.
func (p *process) claim() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.resting || p.stopped || p.idle != nil && !p.idle.Stop() {
		return false
	}
	p.resting, p.idle = false, nil
	return true
}

// stop kills the process and the commands that it is running. What it has written is still read.
func (p *process) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopLocked()
}

func (p *process) stopLocked() {
	if p.stopped {
		return
	}
	p.stopped = true
	p.program.Stop()
	if p.idle != nil {
		p.idle.Stop()
	}
}

// close stops the process, if there is one, and waits for its end.
func (p *process) close() {
	if p == nil {
		return
	}
	p.listen()
	p.stop()
	<-p.ended
}

// describeEnd must follow the end of the process.
func (p *process) describeEnd() string {
	if stderr := secrets.Redact(p.program.Stderr(), []string{p.port.token}); stderr != "" {
		return fmt.Sprintf("%v. Its standard error ends: %s", p.end, strings.ToValidUTF8(stderr, "?"))
	}
	return p.end.Error() + "."
}

// readLines returns the error that ends the output.
func readLines(output io.Reader, take func([]byte)) error {
	reader := bufio.NewReaderSize(output, 64<<10)
	var line []byte
	for length := 0; ; {
		piece, err := reader.ReadSlice('\n')
		length += len(piece)
		if length <= maxLineBytes {
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if length > 0 && length <= maxLineBytes {
			take(bytes.TrimRight(line, "\r\n"))
		}
		line, length = nil, 0
		if err != nil {
			return err
		}
	}
}

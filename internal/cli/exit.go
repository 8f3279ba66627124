package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

// The exit statuses. The last three are those that timeout(1) and shells give.
const (
	exitOK         = 0
	exitError      = 1
	exitUsage      = 2
	exitFailed     = 3
	exitCancelled  = 4
	exitStalled    = 5
	exitNotFound   = 6
	exitForbidden  = 7
	exitIncomplete = 8
	exitSkipped    = 9
	exitTimeout    = 124
	exitSignal     = 128
	exitBrokenPipe = exitSignal + int(syscall.SIGPIPE)
)

const exitHelp = `Exit status: 0 done, 1 error, 2 wrong usage, 3 the turn failed, 4 the turn was cancelled,
5 the session is stalled, 6 not found, 7 not allowed, 8 incomplete, 9 skipped, 124 timed out, 130 interrupted.`

// shutdownGracePeriod is how long after a signal the program ends, whatever it is doing.
const shutdownGracePeriod = 30 * time.Second

// errIncomplete is a result that was written, and lacks a part.
var errIncomplete = errors.New("incomplete")

// errRunFailed and errSkipped are the outcomes of a trigger's run that did not succeed.
var (
	errRunFailed = errors.New("failed")
	errSkipped   = errors.New("skipped")
)

type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// commandStatus is the exit status of a command in the sandbox, which has written its own errors.
type commandStatus int

func (s commandStatus) Error() string {
	return fmt.Sprintf("the command exited with status %d", int(s))
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return "timed out after " + time.Duration(e).String() }

type signalError syscall.Signal

func (e signalError) Error() string {
	return "stopped by a signal (" + syscall.Signal(e).String() + ")"
}

// UntilSignal returns a context that a signal ends. Later signals are ignored, because a CI system sends
// several, and a turn must still be cancelled and a session deleted.
func UntilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	// With this a closed pipe is an error of writing, and not the end of the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		// nohup has chosen to ignore hang-ups.
		if s != syscall.SIGHUP || !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		cancel(signalError(number))
		time.Sleep(shutdownGracePeriod)
		os.Exit(exitSignal + int(number))
	}()
	return ctx
}

func statusOf(err error) int {
	if number, ok := errors.AsType[signalError](err); ok {
		return exitSignal + int(number)
	}
	if status, ok := errors.AsType[commandStatus](err); ok {
		return int(status)
	}
	turn, ended := errors.AsType[*client.TurnError](err)
	// A connection can break in the same way as a pipe, and that must be reported.
	file, local := errors.AsType[*os.PathError](err)
	switch {
	case err == nil:
		return exitOK
	case is[usageError](err):
		return exitUsage
	case is[timeoutError](err):
		return exitTimeout
	case local && isBrokenPipe(file):
		return exitBrokenPipe
	case ended && turn.Result.Phase == string(v1alpha1.TurnCancelled):
		return exitCancelled
	case ended, errors.Is(err, errRunFailed):
		return exitFailed
	case errors.Is(err, errSkipped):
		return exitSkipped
	case is[*client.StalledError](err):
		return exitStalled
	case errors.Is(err, errIncomplete):
		return exitIncomplete
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	case errors.Is(err, client.ErrForbidden):
		return exitForbidden
	}
	return exitError
}

func is[Kind error](err error) bool {
	var kind Kind
	return errors.As(err, &kind)
}

package chat

import (
	"context"
	"errors"
)

// job is a send or a switch.
type job struct {
	what string
	do   func(context.Context) error
	// then is told the outcome, and stop is set once the job has started.
	then func(error)
	stop func()
	// required is true if the jobs behind this one must not run without it.
	required bool
}

// queue runs its jobs one at a time, so that each prompt goes to the agent that was chosen before it was typed.
type queue []*job

var errDropped = errors.New("what was typed behind the switch was not sent")

func (c *chat) enqueue(q *queue, j *job) {
	*q = append(*q, j)
	if len(*q) == 1 {
		c.startJob(q)
	}
}

func (c *chat) startJob(q *queue) {
	j := (*q)[0]
	ctx, stop := context.WithCancel(c.ctx)
	j.stop = stop
	c.background.Go(func() {
		defer stop()
		err := j.do(ctx)
		c.post(func() {
			j.then(err)
			for *q = (*q)[1:]; err != nil && j.required && len(*q) > 0; *q = (*q)[1:] {
				(*q)[0].then(errDropped)
			}
			if len(*q) > 0 {
				c.startJob(q)
			}
		})
	})
}

// firstJob returns a job that has started, or nil if there is none.
func (c *chat) firstJob() *job {
	switch {
	case len(c.steers) > 0:
		return c.steers[0]
	case len(c.jobs) > 0:
		return c.jobs[0]
	}
	return nil
}

package sandboxclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"parley.dev/parley/internal/protocol/sandbox"
)

// ErrNoProgram means that the sandbox's image lacks a program.
var ErrNoProgram = errors.New("the program is not on the sandbox's PATH")

// Locate finds a program for an agent.
func (c *Client) Locate(ctx context.Context, agent, program string) (*sandbox.Place, error) {
	reply, err := c.Do(ctx, sandbox.Request{Op: sandbox.OpLocate, Agent: agent, Tool: program, Timeout: 5 * time.Second}, func(string) {})
	var place sandbox.Place
	if err == nil {
		err = json.Unmarshal([]byte(reply.Output), &place)
	}
	if err == nil && place.Program == "" {
		err = ErrNoProgram
	}
	if err != nil {
		return nil, fmt.Errorf("looking for %s: %w", program, err)
	}
	return &place, nil
}

// Configure writes files in the state folder of an agent's program.
func (c *Client) Configure(ctx context.Context, agent, program string, files map[string]string) error {
	request := sandbox.Request{Op: sandbox.OpConfigure, Agent: agent, Tool: program, Files: files, Timeout: 5 * time.Second}
	reply, err := c.Do(ctx, request, func(string) {})
	if err == nil && reply.IsError {
		return errors.New(reply.Output)
	}
	return err
}

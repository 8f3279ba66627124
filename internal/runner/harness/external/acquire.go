package external

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"parley.dev/parley/internal/protocol/sandbox"
	"parley.dev/parley/internal/runner/harness/driver"
)

// fingerprint is a digest of what a process is started with.
type fingerprint [sha256.Size]byte

// fingerprint covers all that can change within a binding, but for the instructions.
func (r *run) fingerprint(place *sandbox.Place) fingerprint {
	described := *r.described
	described.Instructions = ""
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	// A hash takes every write, and these are plain data.
	_, _, _ = encoder.Encode(described), encoder.Encode(place), encoder.Encode(r.Sandbox.Confined())
	// A CLI lists the bridge's tools only as it starts.
	for _, t := range r.tools {
		fmt.Fprintf(hash, "%q %q %q\n", t.Spec.Name, t.Spec.Description, t.Spec.Schema)
	}
	return fingerprint(hash.Sum(nil))
}

// acquire returns the last run's process if it is the one that this run would start, and otherwise a new one.
func (r *run) acquire(ctx context.Context, place *sandbox.Place, prompt string) (p *process, reused bool, err error) {
	wanted, instructions := r.fingerprint(place), fingerprint(sha256.Sum256([]byte(r.described.Instructions)))
	last := r.process
	// New instructions wait for the next turn, because a restart would kill the commands that this one has left running.
	fits := last != nil && last.fingerprint == wanted && (last.instructions == instructions || last.turn == r.Name)
	if fits && last.session == r.known.Session && last.claim() {
		launch, err := r.Driver.Launch(r.describeAt(last.port))
		if err == nil && r.Sandbox.Configure(ctx, r.Agent, r.Binary, launch.Files) == nil {
			return last, true, nil
		}
	}
	r.process.close()
	if r.process, err = r.start(ctx, place, prompt); err != nil {
		return nil, false, fmt.Errorf("%s did not start: %w", r.Binary, err)
	}
	r.process.fingerprint, r.process.instructions = wanted, instructions
	return r.process, false, nil
}

// describeAt completes the description of the run for a process at a port.
func (r *run) describeAt(at *port) *driver.Run {
	run := *r.described
	run.Endpoint, run.Token, run.Resume, run.Servers = at.url, at.token, r.known.Session, slices.Clone(run.Servers)
	for i := range run.Servers {
		run.Servers[i].URL = at.url + run.Servers[i].URL
	}
	return &run
}

// start passes on the prompt only to a CLI that takes one as its whole input.
func (r *run) start(ctx context.Context, place *sandbox.Place, prompt string) (_ *process, err error) {
	at, err := openPort(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			at.close()
		}
	}()
	described := r.describeAt(at)
	launch, err := r.Driver.Launch(described)
	if err != nil {
		return nil, err
	}
	loopback := strings.TrimLeft(place.NoProxy+",127.0.0.1,localhost", ",")
	spawn := sandbox.Spawn{
		Command: append([]string{place.Program}, launch.Args...), Agent: r.Agent, InWorkspace: true, Remove: launch.Remove, Files: launch.Files,
		// The variables of the runner's proxy, if there are any, override these.
		Env: slices.Concat([]string{"NO_PROXY=" + loopback, "no_proxy=" + loopback}, r.Env, launch.Env),
	}
	p := newProcess(at, r.Driver.NewReader(described))
	if p.resident == nil {
		spawn.Input = &prompt
	}
	if p.program, err = r.Sandbox.Spawn(ctx, spawn); err != nil {
		return nil, err
	}
	return p, nil
}

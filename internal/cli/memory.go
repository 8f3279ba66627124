package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"parley.dev/parley/api/live"
	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/memoryscope"
)

// memoryEntry is an entry with the memory that holds it.
type memoryEntry struct {
	Memory string `json:"memory"`
	Agent  string `json:"agent,omitempty"`
	Scope  string `json:"scope,omitempty"`
	live.MemoryEntry
}

// memoryEntries is what -o prints.
type memoryEntries struct {
	Entries []memoryEntry `json:"entries"`
}

// memoryFilter is the flags that choose memories.
type memoryFilter struct{ agent, scope string }

func (f *memoryFilter) addFlags(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.agent, "agent", "", "keep to the memories of this agent")
	cmd.Flags().StringVar(&f.scope, "scope", "",
		"take the memories of this scope, which may be a team's that you were granted (default: your own)")
	completeFlag(cmd, "agent", a.from(agentNames))
	completeFlag(cmd, "scope", cobra.NoFileCompletions)
}

// entries returns only the caller's own unless a scope is named, because an administrator may use everyone's.
func (f *memoryFilter) entries(ctx context.Context, c *client.Client) ([]memoryEntry, error) {
	caller, err := c.WhoAmI(ctx)
	if err != nil {
		return nil, err
	}
	memories, err := c.Memories(ctx)
	entries := []memoryEntry{}
	for _, memory := range memories {
		chosen := memory.Scope == f.scope || f.scope == "" && memoryscope.BelongsTo(memory.Scope, caller)
		if !chosen || f.agent != "" && memory.Agent != f.agent {
			continue
		}
		for _, entry := range memory.Entries {
			entries = append(entries, memoryEntry{Memory: memory.Name, Agent: memory.Agent, Scope: memory.Scope, MemoryEntry: entry})
		}
	}
	return entries, err
}

func (a *app) memory() *cobra.Command {
	cmd := a.listingMemory(&cobra.Command{
		Use:   "memory",
		Short: "List and delete what agents remember for you",
		Long:  "List and delete what agents remember for you: the entries of your own memory scopes, and of your private sessions.",
		Example: `  kubectl parley memory
  kubectl parley memory delete k3v9x2m7q1
  kubectl parley memory delete --all --agent coder`,
	})
	cmd.AddCommand(a.listingMemory(&cobra.Command{Use: "list", Short: "List the entries, as memory does by itself"}), a.deleteMemory())
	return cmd
}

func (a *app) listingMemory(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	var filter memoryFilter
	filter.addFlags(a, cmd)
	return a.verb(a.printing(cmd), func(ctx context.Context, c *client.Client, _ []string) error {
		entries, err := filter.entries(ctx, c)
		switch {
		case err != nil:
			return err
		case a.output != "":
			return printValue(a, memoryEntries{entries})
		case len(entries) == 0:
			a.note("No memory entries found in namespace %s.", c.Namespace())
			return nil
		}
		rows := [][]string{{"ID", "AGENT", "SCOPE", "TARGET", "SESSION", "AGE", "CONTENT"}}
		for _, entry := range entries {
			age := ""
			if !entry.Time.IsZero() {
				age = duration.HumanDuration(time.Since(entry.Time))
			}
			rows = append(rows, cells(entry.ID, entry.Agent, entry.Scope, entry.Target, entry.Session, age, entry.Content))
		}
		return printTable(a.out, rows)
	})
}

func (a *app) deleteMemory() *cobra.Command {
	var filter memoryFilter
	cmd := a.printing(&cobra.Command{
		Use:   "delete [ID]",
		Short: "Delete one entry, or with --all every entry that memory lists",
		Args:  takes(0, 1),
		ValidArgsFunction: a.completing(func(ctx context.Context, c *client.Client, _ []string) (values []string) {
			entries, _ := filter.entries(ctx, c) // completion shows no errors
			for _, entry := range entries {
				values = append(values, described(entry.ID, entry.Content))
			}
			return values
		}),
	})
	filter.addFlags(a, cmd)
	all := cmd.Flags().Bool("all", false, "delete every entry that memory lists with the same flags")
	return a.verb(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if *all == (len(args) == 1) {
			return usagef("give either an entry's id or --all")
		}
		entries, err := filter.entries(ctx, c)
		if err == nil && !*all {
			entries, err = withID(entries, args[0])
		}
		if err != nil {
			return err
		}
		for i, entry := range entries {
			// An entry that has gone meanwhile is as good as deleted.
			if err := c.DeleteMemoryEntry(ctx, entry.Memory, entry.ID); err != nil && !errors.Is(err, client.ErrNotFound) {
				return fmt.Errorf("deleting entry %q, after %d of %d: %w", entry.ID, i, len(entries), err)
			}
		}
		if a.output != "" {
			return printValue(a, memoryEntries{entries})
		}
		return a.printLines(func(render.Style) []string { return []string{"memory entries deleted: " + strconv.Itoa(len(entries))} })
	})
}

// withID returns the one entry that has an id. Two memories can have the same id, if it was derived from the content.
func withID(entries []memoryEntry, id string) ([]memoryEntry, error) {
	entries = slices.DeleteFunc(entries, func(entry memoryEntry) bool { return entry.ID != id })
	if len(entries) == 0 {
		return nil, fmt.Errorf("the entry %.80q was %w among those that kubectl parley memory lists", id, client.ErrNotFound)
	}
	if slices.ContainsFunc(entries, func(entry memoryEntry) bool { return entry.Memory != entries[0].Memory }) {
		return nil, usagef("several memories have an entry %q: choose one with --agent and --scope", id)
	}
	return entries, nil
}

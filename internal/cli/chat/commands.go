package chat

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/cli/render"
	"parley.dev/parley/internal/cli/screen"
)

type command struct {
	name, argument, does string
	run                  func(c *chat, argument string)
}

func commands() []command {
	return []command{
		{"/steer", "PROMPT", "Join the running turn, as Ctrl-S does", (*chat).steer},
		{"/attach", "[FILE...]", "Attach files to the next prompt, or list them", (*chat).attach},
		{"/detach", "[FILE]", "Take a file off the next prompt, or all", (*chat).detach},
		{"/agent", "[NAME]", "List the agents, or switch to one", (*chat).agent},
		{"/model", "[NAME,...]", "List the agent's providers, or choose some in order", (*chat).model},
		{"/cost", "", "Show what the session has spent", (*chat).cost},
		{"/help", "", "Show this", func(c *chat, _ string) { c.say(render.Plain, "  ", Help()) }},
		{"/exit", "", "Leave, as Ctrl-D does", (*chat).exit},
	}
}

// Help lists the commands and the keys.
func Help() string {
	var out strings.Builder
	for _, command := range commands() {
		fmt.Fprintf(&out, "%-19s%s\n", command.name+" "+command.argument, command.does)
	}
	return out.String() + `
Enter              Send, or queue behind the running turn
Ctrl-S             Steer: send into the running turn
Alt-Enter, Ctrl-J  New line, as is \ and then Enter
Up, Down           Earlier prompts
Tab                Complete a command
Ctrl-C             Cancel the turn, or clear the line
Ctrl-A E W U K Y L Edit as in a shell`
}

// commandForm leaves out a prompt that begins with a path, and a paste of many lines unless its command takes them.
var commandForm = regexp.MustCompile(`^/[a-z]*( [^\n]*)?$|^/(steer|attach)\s`)

func isCommand(text string) bool { return commandForm.MatchString(text) }

func (c *chat) command(text string) {
	name := strings.Fields(text)[0]
	argument := text[len(name):]
	if name == "/quit" {
		name = "/exit"
	}
	// The log shows a steer's prompt.
	if name != "/steer" {
		c.say(render.Bold, "> ", text)
	}
	for _, command := range commands() {
		if command.name == name {
			command.run(c, strings.TrimSpace(argument))
			return
		}
	}
	c.showError(fmt.Errorf("%s is no command: see /help, or begin with a space to send it as a prompt", name))
}

// candidates are the commands that what has been typed could become.
func candidates(typed string) []command {
	return slices.DeleteFunc(commands(), func(c command) bool { return typed == "" || !strings.HasPrefix(c.name, typed) })
}

func complete(editor *screen.Editor) {
	if matches := candidates(editor.Text()); len(matches) == 1 {
		editor.Set(matches[0].name + " ")
	}
}

func (c *chat) agent(name string) {
	if name != "" {
		c.rebind("Switching to agent "+name, name, nil)
		return
	}
	var agents *v1alpha1.AgentList
	c.runAsync(func(ctx context.Context) (err error) { agents, err = c.client.Agents(ctx); return err }, func(err error) {
		c.showError(err)
		if err != nil {
			return
		}
		var lines []string
		for i := range agents.Items {
			lines = append(lines, marked(agents.Items[i].Name, agents.Items[i].Name == c.status.Spec.AgentRef.Name))
		}
		c.say(render.Plain, "  ", strings.Join(lines, "\n"))
	})
}

func (c *chat) model(names string) {
	if names != "" {
		c.rebind("Switching to "+names, "", strings.Fields(strings.ReplaceAll(names, ",", " ")))
		return
	}
	name := c.status.Spec.AgentRef.Name
	var agent *v1alpha1.Agent
	c.runAsync(func(ctx context.Context) (err error) { agent, err = c.client.Agent(ctx, name); return err }, func(err error) {
		c.showError(err)
		if err != nil {
			return
		}
		var lines []string
		for i := range agent.Spec.Providers {
			provider, active := &agent.Spec.Providers[i], c.status.Status.Provider
			lines = append(lines, marked(fmt.Sprintf("%s (%s)", provider.Name, provider.Model), active != nil && active.Name == provider.Name))
		}
		c.say(render.Plain, "  ", strings.Join(lines, "\n"))
	})
}

func marked(text string, current bool) string {
	if current {
		return "* " + text
	}
	return "  " + text
}

// rebind leaves it to the log to show a switch that worked.
func (c *chat) rebind(what, agent string, providers []string) {
	c.enqueue(&c.jobs, &job{what: what, do: func(ctx context.Context) error {
		return c.session.Switch(ctx, agent, providers...)
	}, then: c.showError, required: true})
}

// cost reads status afresh, because the watch may be behind the log.
func (c *chat) cost(string) {
	var session *v1alpha1.AgentSession
	c.runAsync(func(ctx context.Context) (err error) { session, err = c.session.Get(ctx); return err }, func(err error) {
		c.showError(err)
		if err != nil {
			return
		}
		var usage live.Usage
		if session.Status.Usage != nil {
			usage = live.Usage(*session.Status.Usage)
		}
		text := fmt.Sprintf("%s · %s · %s", render.Count(session.Status.TurnCount, "turn"),
			render.Count(usage.ModelCalls, "model call"), render.Usage(usage))
		if usage.TotalTokens > 0 && usage.Cost == "0" {
			text += "\nNo cost is counted for a provider that has no price."
		}
		c.say(render.Plain, "  ", text)
	})
}

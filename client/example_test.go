package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"parley.dev/parley/api/live"
	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/client"
)

func Example() {
	// config is a *rest.Config, from a kubeconfig or from the pod's service account.
	parley, err := client.New(config, "default")
	check(err)
	result, err := parley.Run(ctx, "coder", "run: echo $((6 * 7))")
	check(err)
	fmt.Print(result.Output)
	// Output: 42
}

func ExampleClient_Create() {
	session, err := parley.Create(ctx, &v1alpha1.AgentSession{
		ObjectMeta: metav1.ObjectMeta{Name: "fix-login"},
		Spec:       v1alpha1.AgentSessionSpec{AgentRef: v1alpha1.AgentRef{Name: "coder"}},
	})
	check(err)
	result, err := session.Ask(ctx, "run: echo 'func login() {}' > auth.go")
	check(err)
	fmt.Println(session.Name(), result.Files[0].Change, result.Files[0].Path)
	// Output: fix-login Created auth.go
}

func ExampleTurn_Stream() {
	turn, err := newSession(v1alpha1.AgentSessionSpec{}).Send(ctx, v1alpha1.Turn{Prompt: "run: echo hello"})
	check(err)
	_, err = turn.Stream(ctx, func(event *live.Event) error {
		switch event.Type {
		case live.ToolStarted:
			fmt.Printf("%s %s\n", event.Call.Name, event.Call.Input)
		case live.TextDelta:
			fmt.Print(event.Text)
		}
		return nil
	})
	check(err)
	// Output:
	// bash {"command":"echo hello"}
	// hello
}

func ExampleTurn_Wait() {
	session := newSession(v1alpha1.AgentSessionSpec{})
	// With a name, a program that is restarted can send the turn again, and it still runs once.
	for range 2 {
		turn, err := session.Send(ctx, v1alpha1.Turn{Name: "build-1234", Prompt: "run: echo ran >> log; cat log"})
		check(err)
		result, err := turn.Wait(ctx)
		check(err)
		fmt.Print(result.Output)
	}
	// Output:
	// ran
	// ran
}

func ExampleTurn_Cancel() {
	turn, err := newSession(v1alpha1.AgentSessionSpec{}).Send(ctx, v1alpha1.Turn{Prompt: "run: sleep 600"})
	check(err)
	check(turn.Cancel(ctx))
	_, err = turn.Wait(ctx)
	if failed, ok := errors.AsType[*client.TurnError](err); ok {
		fmt.Println(failed.Result.StopReason)
	}
	// Output: Cancelled
}

func ExampleSession_Approve() {
	session := newSession(v1alpha1.AgentSessionSpec{Permissions: v1alpha1.PermissionsAsk})
	turn, err := session.Send(ctx, v1alpha1.Turn{Prompt: "run: echo approved"})
	check(err)
	result, err := turn.Stream(ctx, func(event *live.Event) error {
		if event.Type != live.ApprovalRequested {
			return nil
		}
		fmt.Println("may it use", event.Call.Name+"?")
		return session.Approve(ctx, event.Approval.ID, "It is harmless.")
	})
	check(err)
	fmt.Print(result.Output)
	// Output:
	// may it use bash?
	// approved
}

func ExampleSession_Switch() {
	session := newSession(v1alpha1.AgentSessionSpec{})
	fmt.Println(errors.Is(session.Switch(ctx, "nobody"), client.ErrNotFound))
	check(session.Switch(ctx, "reviewer"))
	result, err := session.Ask(ctx, "Review it.")
	check(err)
	fmt.Println(result.Agent)
	// Output:
	// true
	// reviewer
}

func ExampleSession_History() {
	session := newSession(v1alpha1.AgentSessionSpec{})
	_, err := session.Ask(ctx, "Hello.")
	check(err)
	for message, err := range session.History(ctx) {
		check(err)
		fmt.Printf("%s: %s\n", message.Role, message.Text)
	}
	// Output:
	// user: Hello.
	// assistant: I am a scripted model, not an LLM. You said: Hello.
}

func ExampleSession_Export() {
	session := newSession(v1alpha1.AgentSessionSpec{})
	_, err := session.Ask(ctx, "run: echo kept > notes.txt")
	check(err)
	var archive bytes.Buffer
	check(session.Export(ctx, &archive))

	copied, err := parley.Import(ctx, &archive, client.ImportOptions{Name: "copy"})
	check(err)
	file, err := copied.OpenFile(ctx, "notes.txt")
	check(err)
	defer file.Close()
	_, err = io.Copy(os.Stdout, file)
	check(err)
	// Output: kept
}

package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Run one prompt and print the reply.
func Example() {
	dir, stop := runBridge() // pi-bridge run --dir DIR -- pi
	defer stop()
	ctx := context.Background()

	bridge, err := client.FromRunDir(dir) // In a pod: client.FromSecretDir.
	if err != nil {
		log.Fatal(err)
	}
	session, err := bridge.Attach(ctx, client.AttachOptions{Role: protocol.RoleWriter, Client: "example", After: protocol.AfterLast})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	if _, err := session.Send(ctx, client.Prompt("Hello")); err != nil {
		log.Fatal(err)
	}
	turn, err := session.AwaitTurn(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(turn.Outcome, turn.Reply)
	// Output: Succeeded echo: Hello
}

// A daemon's loop picks up the turn that its predecessor left, answers dialogs and acknowledges.
func ExampleSession_Next() {
	dir, stop := runBridge()
	defer stop()
	ctx := context.Background()
	bridge, err := client.FromRunDir(dir)
	if err != nil {
		log.Fatal(err)
	}

	earlier, err := bridge.Attach(ctx, client.AttachOptions{Role: protocol.RoleWriter})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := earlier.Send(ctx, client.Prompt("dialog")); err != nil {
		log.Fatal(err)
	}
	earlier.Close()

	// With no cursor, records start after the last one that any writer acknowledged.
	session, err := bridge.Attach(ctx, client.AttachOptions{Role: protocol.RoleWriter})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	for done := false; !done; {
		record, err := session.Next(ctx)
		if err != nil {
			log.Fatal(err) // Fenced, closed or archived; a lost connection is no error.
		}
		switch event := record.Event.(type) {
		case *protocol.DialogOpened:
			fmt.Println(event.Message)
			_, err := session.Send(ctx, client.Answer(protocol.Answer{DialogID: event.ID, Confirmed: new(true)}))
			// A dialog in a replay may have closed since.
			if err != nil && protocol.CodeOf(err) != protocol.CodeDialogClosed {
				log.Fatal(err)
			}
		case *protocol.TurnEnded:
			fmt.Println(event.Outcome, event.Reply)
			done = true
		}
		if err := session.Ack(record); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// Go on?
	// Succeeded answer: true
}

// Run a prompt without attaching. Submitting the same name again runs nothing.
func ExampleClient_Submit() {
	dir, stop := runBridge()
	defer stop()
	ctx := context.Background()
	bridge, err := client.FromRunDir(dir)
	if err != nil {
		log.Fatal(err)
	}
	defer bridge.CloseIdleConnections()

	if _, err := bridge.Submit(ctx, protocol.SubmitRequest{Name: "greeting", Prompt: "Hello"}); err != nil {
		log.Fatal(err)
	}
	for state, err := range bridge.WatchState(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if state.EndedTurns > 0 {
			break
		}
	}
	turn, err := bridge.Submission(ctx, "greeting")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(turn.Number, turn.Reply)
	// Output: 1 echo: Hello
}

// Command daemon is the smallest useful daemon, for the demo and the end-to-end tests. It attaches as a session's
// writer and follows one turn to its end. It stores each record by printing it, and only then acknowledges it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

var (
	secret = flag.String("secret", "", "folder that holds the session's writer Secret")
	dir    = flag.String("dir", "", "folder of a pi-bridge run on this machine, in place of a Secret")
	prompt = flag.String("prompt", "", "start a turn with this prompt")
	after  = flag.String("after", "", "cursor of the last record that an earlier daemon stored")
	via    = flag.String("via", "", "connect to this HOST:PORT, such as a port-forward, in place of the Service")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	bridge, err := findBridge()
	if err != nil {
		return err
	}
	session, err := bridge.Attach(ctx, client.AttachOptions{
		Role: protocol.RoleWriter, Client: "example-daemon", After: protocol.Cursor(*after), WaitForBridge: true,
	})
	if err != nil {
		return fmt.Errorf("attaching: %w", err)
	}
	defer session.Close()

	if *prompt != "" {
		if _, err := session.Send(ctx, client.Prompt(*prompt)); err != nil {
			return fmt.Errorf("prompting: %w", err)
		}
	}
	for {
		record, err := session.Next(ctx)
		if err != nil {
			return err
		}
		if err := store(record); err != nil {
			return err
		}
		if err := session.Ack(record); err != nil {
			return err
		}
		if _, ended := record.Event.(*protocol.TurnEnded); ended {
			return nil
		}
	}
}

func findBridge() (*client.Client, error) {
	if *dir != "" {
		return client.FromRunDir(*dir)
	}
	return client.FromSecretDir(*secret, client.WithDialer(dial))
}

func store(record *protocol.Record) error {
	line, err := protocol.Marshal(record)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(append(line, '\n'))
	return err
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if *via != "" {
		address = *via
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

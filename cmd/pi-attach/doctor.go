package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/relay"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/systemd"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	pirpc "github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/version"
)

// doctorTime allows for the first pull of an image.
const doctorTime = 10 * time.Minute

// doctor starts a session as a daemon would, calls no model, and leaves nothing behind but the catalog.
func doctor(ctx context.Context, c *config.Config) error {
	fmt.Printf("pi-attach  %s\nconfig     %s\nstate      %s\n", version.Version, cmp.Or(c.Path, "none"), c.StateDir)
	words := pirpc.RPCArgs()
	if c.Cluster == nil {
		fmt.Println("back end   local")
	} else {
		fmt.Printf("back end   namespace %s of context %s\n", c.Cluster.Namespace, cmp.Or(c.Cluster.Context, "(current)"))
		words = append(words, "--no-session")
		c.Cluster.NoSpare = true
	}
	c.StartTimeout.Duration = doctorTime
	options, err := prepare(c, piargs.Parse(words))
	if err != nil {
		return err
	}
	// Only a running Pi can answer the first, and so the second is its own answer too.
	responses, err := ask(ctx, options, "get_session_stats", "get_available_models")
	if err != nil {
		return err
	}
	models := responses[1].Get("data.models.#").Int()
	fmt.Printf("Pi         runs; models: %d\n", models)
	if models == 0 {
		return errors.New("there is no model that Pi can use; give it a provider's key")
	}
	if c.Cluster != nil {
		return nil
	}
	return systemd.Here(c.StateDir).Check(ctx)
}

// ask plays a daemon that sends each command after the response to the one before.
func ask(ctx context.Context, options relay.Options, commands ...string) (responses []gjson.Result, refusal error) {
	input, toRelay := io.Pipe()
	fromRelay, output := io.Pipe()
	options.In, options.Out = input, output
	done := make(chan error, 1)
	go func() {
		done <- relay.Run(ctx, options)
		_, _ = input.Close(), output.Close()
	}()
	lines := bufio.NewScanner(fromRelay)
	lines.Buffer(nil, protocol.MaxMessageBytes)
	for i := 0; i < len(commands) && refusal == nil; i++ {
		_, _ = fmt.Fprintf(toRelay, `{"type":%q}`+"\n", commands[i]) // If the relay has ended, it says why.
		for lines.Scan() && pirpc.TypeOf(lines.Bytes()) != pirpc.TypeResponse {
		}
		responses = append(responses, gjson.Parse(lines.Text()))
		if !responses[i].Get("success").Bool() {
			refusal = fmt.Errorf("%s failed: %s", commands[i], responses[i].Get("error").Str)
		}
	}
	_, _ = toRelay.Close(), fromRelay.Close()
	return responses, cmp.Or(<-done, refusal)
}

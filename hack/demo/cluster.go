package main

import (
	"context"

	"github.com/pi-operator/pi-operator/test/mockmodel"
)

const (
	sample  = "config/samples/mock-session.yaml"
	session = "mock"
)

// cluster runs the session as a PiSession, in a namespace of its own.
type cluster struct {
	namespace namespace
	secretDir string
}

func (c *cluster) start(ctx context.Context) error {
	if err := c.namespace.create(ctx); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"apply", "-f", sample},
		{"wait", "--for=condition=Ready", "pisession/" + session, "--timeout=3m"},
		{"get", "pisessions"},
	} {
		if err := c.namespace.show(ctx, args...); err != nil {
			return err
		}
	}
	return c.namespace.saveSecret(ctx, session+"-writer", c.secretDir)
}

func (c *cluster) stop(ctx context.Context) error { return c.namespace.remove(ctx) }

func (c *cluster) openWay(ctx context.Context) ([]string, func(), error) {
	address, stop, err := c.namespace.forward(ctx)
	return []string{"-secret", c.secretDir, "-via", address}, stop, err
}

func (c *cluster) showStatus(ctx context.Context) error {
	return c.namespace.show(ctx, "get", "pisessions")
}

func (c *cluster) modelCalls(ctx context.Context, text string) (int, error) {
	var list mockmodel.RequestList
	err := c.namespace.getJSON(ctx, &list, "--raw", "/api/v1/namespaces/mock-model/services/mock-model:8080/proxy/requests?containing="+text)
	return list.Count, err
}

package kube

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// maxExecBytes bounds what Exec keeps, since Pi's container is not trusted.
const maxExecBytes = 64 << 10

// Exec runs a command in Pi's container. It returns the standard output, even with an error.
func (c *Cluster) Exec(ctx context.Context, session string, command ...string) (string, error) {
	url := c.core.Post().Namespace(c.Namespace).Resource("pods").Name(session).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: v1alpha1.ContainerPi, Command: command, Stdout: true}, c.parameters).URL()
	tunneled, tunneledErr := remotecommand.NewWebSocketExecutor(c.Config, http.MethodGet, url.String())
	plain, plainErr := remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, url)
	executor, err := remotecommand.NewFallbackExecutor(tunneled, plain, NotUpgraded)
	if err := errors.Join(tunneledErr, plainErr, err); err != nil {
		return "", err
	}
	var output boundedBuffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &output})
	if ctx.Err() != nil {
		return "", ctx.Err() // The executor may still be writing.
	}
	return string(output), err
}

// NotUpgraded reports that a WebSocket was refused, so that SPDY is worth a try.
func NotUpgraded(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

type boundedBuffer []byte

func (b *boundedBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxExecBytes-len(*b))]...)
	return len(p), nil
}

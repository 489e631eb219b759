//go:build linux

// Package apiclient is how the benchmarks talk to an API server.
package apiclient

import (
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

// New returns a client that knows our kinds and has no rate limit.
func New(r *measure.Run, config *rest.Config) kube.WithWatch {
	log.SetLogger(logr.Discard())
	config.QPS = -1
	bt.Must(r, v1alpha1.AddToScheme(scheme.Scheme))
	return measure.Must(kube.NewWithWatch(config, kube.Options{}))(r)
}

// ReadYAML reads a manifest of the repository's.
func ReadYAML(r *measure.Run, into any, path ...string) {
	bt.Must(r, yaml.Unmarshal(measure.Must(os.ReadFile(testenv.Root(r, path...)))(r), into))
}

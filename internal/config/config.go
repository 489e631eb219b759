// Package config reads the manager's configuration file, which holds what applies to every session.
package config

import (
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// Config is the content of the file.
type Config struct {
	Bridge        Container     `json:"bridge"`
	Keys          Keys          `json:"keys"`
	Session       Session       `json:"session"`
	NetworkPolicy NetworkPolicy `json:"networkPolicy"`
	// WakeWindow is how long a wake keeps a pod that nothing else needs.
	WakeWindow metav1.Duration `json:"wakeWindow"`
}

// Container is an image and what it may use.
type Container struct {
	Image           string                      `json:"image"`
	ImagePullPolicy corev1.PullPolicy           `json:"imagePullPolicy"`
	Resources       corev1.ResourceRequirements `json:"resources"`
}

// Keys says what the keys container may use. Its image is the bridge's.
type Keys struct {
	Resources corev1.ResourceRequirements `json:"resources"`
}

// Session holds the defaults for what a PiSession leaves unset.
type Session struct {
	Pi      Pi               `json:"pi"`
	Storage Storage          `json:"storage"`
	Pod     v1alpha1.PodSpec `json:"pod"`
}

// Pi holds the defaults of Pi's container.
type Pi struct {
	Container
	Env []corev1.EnvVar `json:"env"`
}

// Storage holds the defaults of a new volume.
type Storage struct {
	Size resource.Quantity `json:"size"`
	// StorageClassName is empty for the cluster's default.
	StorageClassName string `json:"storageClassName"`
	AccessMode       string `json:"accessMode"`
}

// NetworkPolicy says whom every session's policy admits, beside the manager and the session's neighbours.
type NetworkPolicy struct {
	Enabled     bool                             `json:"enabled"`
	From        []networkingv1.NetworkPolicyPeer `json:"from"`
	MetricsFrom []networkingv1.NetworkPolicyPeer `json:"metricsFrom"`
}

// Default returns the configuration of a file that names only the images.
func Default() Config {
	return Config{
		Session:       Session{Storage: Storage{Size: resource.MustParse("10Gi")}},
		NetworkPolicy: NetworkPolicy{Enabled: true},
		WakeWindow:    metav1.Duration{Duration: 2 * time.Minute},
	}
}

// Load reads a file. It refuses fields that it does not know, since they are usually typing errors.
func Load(path string) (Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	config := Default()
	if err = yaml.UnmarshalStrict(text, &config); err == nil {
		err = config.validate()
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func (c Config) validate() error {
	grace := c.Session.Pod.TerminationGracePeriodSeconds
	switch {
	case c.Bridge.Image == "":
		return errors.New("bridge.image is required")
	case c.Session.Pi.Image == "":
		return errors.New("session.pi.image is required")
	case c.Session.Storage.Size.Cmp(resource.MustParse("16Mi")) < 0:
		return errors.New("session.storage.size must be at least 16Mi")
	case grace != nil && (*grace < 15 || *grace > 604800):
		return errors.New("session.pod.terminationGracePeriodSeconds must be from 15 to 604800")
	case c.WakeWindow.Duration < time.Second:
		return errors.New("wakeWindow must be at least 1s")
	}
	return nil
}

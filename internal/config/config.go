// Package config reads the manager's configuration file, which holds what applies to every session.
package config

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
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
	Access  Access           `json:"access"`
}

// Access holds the defaults of spec.access.
type Access struct {
	Service bool `json:"service"`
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

// NetworkPolicy says whom every session's policy admits, beside the manager and the session's neighbours,
// and what it lets the session connect to.
type NetworkPolicy struct {
	Enabled     bool                             `json:"enabled"`
	From        []networkingv1.NetworkPolicyPeer `json:"from"`
	MetricsFrom []networkingv1.NetworkPolicyPeer `json:"metricsFrom"`
	// Egress is the default of spec.network.egress.
	Egress v1alpha1.Egress `json:"egress"`
	// To adds to spec.network.to.
	To []v1alpha1.Destination `json:"to"`
	// PrivateRanges are public addresses that are not to count as the internet.
	PrivateRanges []netip.Prefix `json:"privateRanges"`
}

// Default returns the configuration of a file that names only the images.
func Default() Config {
	return Config{
		Session:       Session{Storage: Storage{Size: resource.MustParse("10Gi")}, Access: Access{Service: true}},
		NetworkPolicy: NetworkPolicy{Enabled: true, Egress: v1alpha1.EgressInternet},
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
	err = yaml.UnmarshalStrict(text, &config)
	if err == nil {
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
	return c.NetworkPolicy.validate()
}

// validate catches what would have the API server refuse the policy of every session.
func (p NetworkPolicy) validate() error {
	if !slices.Contains([]v1alpha1.Egress{v1alpha1.EgressInternet, v1alpha1.EgressListed, v1alpha1.EgressUnmanaged}, p.Egress) {
		return errors.New("networkPolicy.egress must be Internet, Listed or Unmanaged")
	}
	for _, prefix := range p.PrivateRanges {
		if prefix.Bits() < 8 {
			return errors.New("networkPolicy.privateRanges takes ranges of /8 or less; to close the internet, set networkPolicy.egress to Listed")
		}
	}
	for i, to := range p.To {
		if (to.IPBlock != nil) == (to.PodSelector != nil || to.NamespaceSelector != nil) {
			return fmt.Errorf("networkPolicy.to[%d] must have either ipBlock, or one or both of podSelector and namespaceSelector", i)
		}
		if to.IPBlock == nil {
			continue
		}
		if _, err := netip.ParsePrefix(to.IPBlock.CIDR); err != nil {
			return fmt.Errorf("networkPolicy.to[%d].ipBlock.cidr must be a range such as 10.1.2.3/32: %w", i, err)
		}
	}
	return nil
}

package isolation

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// object is a ConfigMap or a Secret.
type object struct {
	references.Content
	name   string
	secret bool
}

func secretNamed(objects references.Objects, name string) object {
	return object{Content: objects.Secrets[name], name: name, secret: true}
}

func configMapNamed(objects references.Objects, name string) object {
	return object{Content: objects.ConfigMaps[name], name: name}
}

// value is what one key of an object holds, or a text of the spec.
type value struct {
	// place is where a user finds it.
	place string
	// content is nil if the value is too large to have been kept.
	content     []byte
	secret      bool
	fingerprint string
}

func (o object) value(key string) value {
	kind := "ConfigMap"
	if o.secret {
		kind = "Secret"
	}
	return value{
		place:   fmt.Sprintf("%s of %s %q", key, kind, o.name),
		content: o.Values[key],
		secret:  o.secret,
		// The UID keeps those who can read only the pod from testing guesses at a Secret.
		fingerprint: fmt.Sprintf("%s %x", o.UID, o.Sums[key]),
	}
}

// config is spec.pi.config, taken apart.
type config struct {
	// derived holds the files that may have keys in them. They always reach Pi through the derived Secret, since
	// kubelet would pass on a key that is added to the original.
	derived map[string][]byte
	// settings is the settings.json that Pi gets, if any.
	settings []byte
	// keys has the other keys of each source, and mounted their values.
	keys    [][]string
	mounted []value
}

func configOf(sources []v1alpha1.ConfigSource, objects references.Objects) config {
	c := config{derived: map[string][]byte{}, keys: make([][]string, len(sources))}
	for i, source := range sources {
		object := configMapNamed(objects, source.ConfigMapName)
		if source.SecretName != "" {
			object = secretNamed(objects, source.SecretName)
		}
		atTop := source.Path == ""
		for _, key := range object.Keys() {
			if atTop && (key == providers.AuthFile || key == providers.ModelsFile) {
				c.derived[key] = object.Values[key]
				continue
			}
			if atTop && key == providers.SettingsFile {
				c.settings = object.Values[key]
			}
			c.keys[i] = append(c.keys[i], key)
			c.mounted = append(c.mounted, object.value(key))
		}
	}
	return c
}

// forSplit returns Pi's own files under their names, and the others under their places.
func (c config) forSplit(others []value) map[string][]byte {
	files := map[string][]byte{}
	for _, other := range others {
		files[other.place] = other.content
	}
	maps.Copy(files, c.derived)
	if c.settings != nil {
		files[providers.SettingsFile] = c.settings
	}
	return files
}

// mountedFiles returns what spec.pod mounts of ConfigMaps and Secrets. The user asked for those files as they are.
func mountedFiles(pod v1alpha1.PodSpec, objects references.Objects) []value {
	var files []value
	for _, mount := range pod.VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v v1alpha1.Volume) bool { return v.Name == mount.Name })
		if i < 0 {
			continue
		}
		for _, source := range references.Projections(pod.Volumes[i]) {
			if ref := source.Secret; ref != nil {
				files = append(files, secretNamed(objects, ref.Name).files(ref.Items, mount.SubPath)...)
			}
			if ref := source.ConfigMap; ref != nil {
				files = append(files, configMapNamed(objects, ref.Name).files(ref.Items, mount.SubPath)...)
			}
		}
	}
	return files
}

// files returns the values that a mount of a volume with these items shows.
func (o object) files(items []corev1.KeyToPath, subPath string) []value {
	if len(items) == 0 {
		for _, key := range o.Keys() {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	var files []value
	for _, item := range items {
		_, exists := o.Sums[item.Key]
		shown := subPath == "" || strings.HasPrefix(path.Clean(item.Path)+"/", path.Clean(subPath)+"/")
		if exists && shown {
			files = append(files, o.value(item.Key))
		}
	}
	return files
}

// setupCommands returns the steps, which are in the launcher's environment.
func setupCommands(steps []v1alpha1.SetupStep) []value {
	var commands []value
	for _, step := range steps {
		commands = append(commands, value{place: fmt.Sprintf("setup step %q", step.Name), content: []byte(strings.Join(step.Command, " "))})
	}
	return commands
}

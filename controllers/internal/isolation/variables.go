package isolation

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// variable is an entry of a container's env.
type variable struct {
	corev1.EnvVar
	// source is the zero value unless the variable comes from a ConfigMap or a Secret.
	source value
	// unlisted is set for a name that only envFrom can give, on the releases of Kubernetes that allow it at all.
	unlisted bool
}

// variablesOf spells out envFrom key by key, and puts env after it. It also returns the sources that must stay
// whole, for the sake of an unlisted name.
func variablesOf(pi v1alpha1.PiSpec, objects references.Objects) ([]variable, []corev1.EnvFromSource) {
	var whole []corev1.EnvFromSource
	inherited := map[string]variable{}
	for _, source := range pi.EnvFrom {
		variables := expandEnvFrom(source, objects)
		for _, v := range variables {
			inherited[v.Name] = v
		}
		if slices.ContainsFunc(variables, func(v variable) bool { return v.unlisted }) {
			whole = append(whole, source)
		}
	}
	var own []variable
	for _, env := range pi.Env {
		v, exists := lookUp(env, objects)
		if !exists {
			continue
		}
		own = append(own, v)
		if !isReferenced(pi.Env, v.Name) {
			delete(inherited, v.Name)
		}
	}
	var variables []variable
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		variables = append(variables, inherited[name])
	}
	return append(variables, own...), whole
}

// expandEnvFrom makes optional references, so that a container can restart after a key has been removed.
func expandEnvFrom(source corev1.EnvFromSource, objects references.Objects) []variable {
	var from object
	switch {
	case source.SecretRef != nil:
		from = secretNamed(objects, source.SecretRef.Name)
	case source.ConfigMapRef != nil:
		from = configMapNamed(objects, source.ConfigMapRef.Name)
	}
	reference := corev1.LocalObjectReference{Name: from.name}
	var variables []variable
	for _, key := range from.Keys() {
		name := source.Prefix + key
		if from.Binary.Has(key) || isReserved(name) {
			continue
		}
		selector := &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: reference, Key: key, Optional: new(true)}}
		if from.secret {
			selector = &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: reference, Key: key, Optional: new(true)}}
		}
		variables = append(variables, variable{
			EnvVar: corev1.EnvVar{Name: name, ValueFrom: selector}, source: from.value(key), unlisted: len(validation.IsEnvVarName(name)) > 0,
		})
	}
	return variables
}

// isReserved is true of the variables that the pod sets in env, so that envFrom can't.
func isReserved(name string) bool {
	return name == "HOME" || name == piargs.EnvAgentDir || strings.HasPrefix(name, "PI_OPERATOR_")
}

// lookUp returns false for a reference to a key that is not there.
func lookUp(env corev1.EnvVar, objects references.Objects) (variable, bool) {
	var from object
	var key string
	switch source := env.ValueFrom; {
	case source != nil && source.SecretKeyRef != nil:
		from, key = secretNamed(objects, source.SecretKeyRef.Name), source.SecretKeyRef.Key
	case source != nil && source.ConfigMapKeyRef != nil:
		from, key = configMapNamed(objects, source.ConfigMapKeyRef.Name), source.ConfigMapKeyRef.Key
	default:
		return variable{EnvVar: env}, true
	}
	_, exists := from.Sums[key]
	return variable{EnvVar: env, source: from.value(key)}, exists
}

func isReferenced(env []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(env, func(e corev1.EnvVar) bool { return strings.Contains(e.Value, "$("+name+")") })
}

var expansion = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxValue ends the growth of variables that each repeat the one before. Linux starts no process with a longer one.
const maxValue = 128 << 10

// evaluate returns the values that kubelet would give the variables. It leaves out those that it can't know, such
// as the pod's name.
func evaluate(variables []variable) map[string]string {
	values := make(map[string]string, len(variables))
	unknown := map[string]bool{}
	for _, v := range variables {
		text, known := string(v.source.content), v.source.content != nil
		if v.ValueFrom == nil {
			text, known = expand(v.Value, values, unknown)
		}
		unknown[v.Name] = !known
		values[v.Name] = text
	}
	maps.DeleteFunc(values, func(name, _ string) bool { return unknown[name] })
	return values
}

// expand follows kubelet: $$ is a dollar sign, and a reference to no earlier variable stays as it is.
func expand(text string, values map[string]string, unknown map[string]bool) (expanded string, known bool) {
	known = true
	added := 0
	expanded = expansion.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		name := match[2 : len(match)-1]
		value, defined := values[name]
		if !defined {
			return match
		}
		added += len(value)
		if unknown[name] || added > maxValue {
			known = false
			return ""
		}
		return value
	})
	return expanded, known
}

// replace returns the variables of Pi's container: each with its text in over, if it has one there, and then
// the rest of over. A placeholder takes the place of its key, so that is what $(NAME) gives.
func replace(variables []variable, over map[string]string) []variable {
	literal := func(name string) variable {
		return variable{EnvVar: corev1.EnvVar{Name: name, Value: strings.ReplaceAll(over[name], "$", "$$")}}
	}
	var result []variable
	listed := map[string]bool{}
	for _, v := range variables {
		_, replaced := over[v.Name]
		switch {
		case !replaced:
			result = append(result, v)
		case !listed[v.Name]:
			result = append(result, literal(v.Name))
		}
		listed[v.Name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(over)) {
		if !listed[name] {
			result = append(result, literal(name))
		}
	}
	return result
}

// Package effective gives the spec that holds for a session: its own, laid over its template's.
//
// The manager keeps a copy of the template in the session's status. So the result is a pure function of the
// PiSession, the same for every program that can read that, and it outlasts the PiTemplate.
package effective

import (
	"cmp"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/internal/gitremote"
)

// defaultTurnHistoryLimit is no default of the CRD, where it would hide a template's value. Nor are the others in Spec.
const defaultTurnHistoryLimit = 100

// Spec returns the spec that holds for a session. It shares memory with the session.
func Spec(session *v1alpha1.PiSession) v1alpha1.PiSessionSpec {
	spec := session.Spec
	if template := session.Status.Template; template != nil {
		spec = merge(template.Spec, spec)
	}
	if session.IsSpare() {
		expireAsSpare(&spec)
	}
	spec.Storage.Retention = cmp.Or(spec.Storage.Retention, v1alpha1.RetentionRetain)
	spec.Journal.WhenFull = cmp.Or(spec.Journal.WhenFull, v1alpha1.WhenFullPause)
	spec.TurnHistoryLimit = cmp.Or(spec.TurnHistoryLimit, new(int32(defaultTurnHistoryLimit)))
	return spec
}

// expireAsSpare has a session deleted, with its volume, when it would otherwise be suspended.
func expireAsSpare(spec *v1alpha1.PiSessionSpec) {
	after := v1alpha1.MaxSpareAge
	if spec.IdleTimeout != nil {
		after = min(after, spec.IdleTimeout.Duration)
	}
	spec.Expiry.ArchiveAfter, spec.Expiry.DeleteAfter = nil, &metav1.Duration{Duration: after}
	spec.Storage.Retention = v1alpha1.RetentionDelete
}

// merge lays a session's own spec over a template's.
func merge(template v1alpha1.PiTemplateSpec, own v1alpha1.PiSessionSpec) v1alpha1.PiSessionSpec {
	spec := own
	inherit(reflect.ValueOf(&spec).Elem(), reflect.ValueOf(template))
	// The rest need more than that the session's field wins.
	mergePi(&spec.Pi, template.Pi, own.Pi)
	spec.Workspace.Git, spec.Workspace.Trusted = repository(template.Workspace, own)
	spec.Services = replaceByKey(template.Services, own.Services, func(s v1alpha1.Service) string { return s.Name })
	spec.Access.From = slices.Concat(template.Access.From, own.Access.From)
	spec.Network = network(template.Network, own.Network)
	spec.Budget = budget(template.Budget, own.Budget)
	spec.Pod = Pod(template.Pod, own.Pod)
	return spec
}

var apiPackage = reflect.TypeFor[v1alpha1.PiSessionSpec]().PkgPath()

// inherit gives each unset field of a struct the value of its namesake in from. Kubernetes' own types go as a whole.
func inherit(to, from reflect.Value) {
	for i := range from.NumField() {
		source, target := from.Field(i), to.FieldByName(from.Type().Field(i).Name)
		if source.Kind() == reflect.Struct && source.Type().PkgPath() == apiPackage {
			inherit(target, source)
		} else if target.IsZero() {
			target.Set(source)
		}
	}
}

func mergePi(pi *v1alpha1.PiSpec, template, own v1alpha1.PiSpec) {
	pi.Args = slices.Concat(template.Args, own.Args)
	pi.Env = replaceByKey(template.Env, own.Env, envName)
	pi.EnvFrom = slices.Concat(template.EnvFrom, own.EnvFrom)
	pi.ExposeKeys = slices.Concat(template.ExposeKeys, own.ExposeKeys)
	pi.Config = slices.Concat(template.Config, own.Config)
	pi.Setup = replaceByKey(template.Setup, own.Setup, func(s v1alpha1.SetupStep) string { return s.Name })
}

// repository keeps the template's credential and its trust for the repository that the template names.
func repository(template v1alpha1.TemplateWorkspace, spec v1alpha1.PiSessionSpec) (git *v1alpha1.GitSource, trusted bool) {
	own := spec.Workspace
	switch {
	case own.ClaimName != "":
		return nil, own.Trusted
	case spec.ForkFrom != nil && spec.ForkFrom.Workspace == v1alpha1.ForkWorkspaceCopy:
		return nil, own.Trusted
	case own.Git == nil:
		return template.Git, own.Trusted || template.Trusted
	case template.Git == nil || own.Git.SecretName != "" || !gitremote.SameRepository(template.Git.URL, own.Git.URL):
		return own.Git, own.Trusted
	}
	// The template's URL is the one for which its credential is meant, by SSH or by HTTPS.
	shared := *template.Git
	shared.Ref = cmp.Or(own.Git.Ref, shared.Ref)
	return &shared, own.Trusted || template.Trusted && shared.Ref == template.Git.Ref
}

// Follow returns what a session that has been cloned takes of a changed template. It keeps the repository and the
// ref that it had, since Pi does not start in a clone of another.
func Follow(before, after v1alpha1.PiTemplateSpec) v1alpha1.PiTemplateSpec {
	cloned, next := before.Workspace.Git, after.Workspace.Git
	// Trust in the template's new repository says nothing of the old one.
	stillTrusted := before.Workspace.Trusted && after.Workspace.Trusted
	switch {
	case cloned == nil && next == nil:
	case next == nil:
		after.Workspace.Git = &v1alpha1.GitSource{URL: cloned.URL, Ref: cloned.Ref}
	case cloned != nil && gitremote.SameRepository(cloned.URL, next.URL):
		kept := *next
		kept.Ref = cloned.Ref
		after.Workspace.Git = &kept
	default:
		after.Workspace.Git, after.Workspace.Trusted = cloned, stillTrusted
	}
	return after
}

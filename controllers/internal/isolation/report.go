package isolation

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/references"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// minPassword is the length below which a password is found in other texts by chance.
const minPassword = 8

// Report says which credentials tools can read. It holds names, and no values.
type Report struct {
	// Held are in the keys container.
	Held []string
	// Readable says of each credential that could not be held why that is.
	Readable []string
	// Exposed are those that spec.pi.exposeKeys lists.
	Exposed []string
	// Others are the values of Secrets that are not known to be a provider's or git's, and reach tools as they are.
	Others []string
}

// visible is what Pi's container gets.
type visible struct {
	variables []variable
	files     []value
	derived   map[string][]byte
	args      []string
}

// report takes the variables as they were before the split in original.
func report(spec v1alpha1.PiSessionSpec, objects references.Objects, result providers.Result, seen visible, original map[string]string) Report {
	r := Report{Held: slices.Clone(result.Held)}
	env := evaluate(seen.variables)
	named := map[string]bool{}
	for _, readable := range result.Readable {
		named[readable.Name] = true
		_, replaced := result.Env[readable.Name]
		switch {
		case readable.Exposed:
			r.Exposed = append(r.Exposed, readable.Name)
		case !replaced && env[readable.Name] != original[readable.Name]:
			// It had the key from $(NAME), which now gives the placeholder.
		default:
			r.Readable = append(r.Readable, readable.Name+": "+readable.Why)
		}
	}
	if name := gitSecret(spec); name != "" {
		r.Held = append(r.Held, "the credential of git")
		for _, place := range placesOfGitCredential(objects.Secrets[name], env, seen) {
			named[place] = true
			r.Readable = append(r.Readable, place+": it holds the credential of git")
		}
	} else if git := spec.Workspace.Git; git != nil && hasHTTPUser(git.URL) {
		r.Readable = append(r.Readable, "spec.workspace.git.url: its user name may be a token, which belongs in the Secret of secretName")
	}
	for _, v := range seen.variables {
		if v.source.secret && !named[v.Name] {
			r.Others = append(r.Others, v.Name)
		}
	}
	for _, file := range seen.files {
		if file.secret && !named[file.place] {
			r.Others = append(r.Others, file.place)
		}
	}
	slices.Sort(r.Others)
	r.Others = slices.Compact(r.Others)
	return r
}

func placesOfGitCredential(secret references.Content, env map[string]string, seen visible) []string {
	texts := maps.Clone(seen.derived)
	texts["spec.pi.args"] = []byte(strings.Join(seen.args, " "))
	for name, text := range env {
		texts[name] = []byte(text)
	}
	for _, file := range seen.files {
		texts[file.place] = file.content
	}
	var places []string
	for _, key := range []string{corev1.BasicAuthPasswordKey, corev1.SSHAuthPrivateKey} {
		credential := bytes.TrimSpace(secret.Values[key])
		for place, text := range texts {
			isSame := len(credential) > 0 && bytes.Equal(bytes.TrimSpace(text), credential)
			if isSame || len(credential) >= minPassword && bytes.Contains(text, credential) {
				places = append(places, place)
			}
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

func hasHTTPUser(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && strings.HasPrefix(parsed.Scheme, "http") && parsed.User != nil
}

// WithoutProxy is the report of a pod that was made before there was a keys container.
func (r Report) WithoutProxy() Report {
	r.Readable = slices.Clone(r.Readable)
	for _, name := range r.Held {
		r.Readable = append(r.Readable, name+": the pod is from an earlier release")
	}
	r.Held = nil
	return r
}

// WithLaunch adds the credentials of a writer's launch that tools can read.
func (r Report) WithLaunch(readable, expose []string) Report {
	r.Readable, r.Exposed = slices.Clone(r.Readable), slices.Clone(r.Exposed)
	for _, name := range readable {
		switch {
		case !slices.Contains(expose, name):
			r.Readable = append(r.Readable, name+": the writer sent it, and it is not held")
		case !slices.Contains(r.Exposed, name):
			r.Exposed = append(r.Exposed, name)
		}
	}
	return r
}

// Condition returns the reason and the message of the condition KeysIsolated.
func (r Report) Condition() (reason, message string) {
	var sentences []string
	reason = v1alpha1.ReasonIsolated
	if len(r.Exposed) > 0 {
		reason = v1alpha1.ReasonKeysExposed
	}
	if len(r.Readable) > 0 {
		reason = v1alpha1.ReasonKeysReadable
		sentences = append(sentences, "Tools can read "+list(r.Readable, "; "))
	}
	if len(r.Exposed) > 0 {
		sentences = append(sentences, "spec.pi.exposeKeys gives tools "+list(r.Exposed, ", "))
	}
	if len(r.Held) > 0 {
		sentences = append(sentences, "The keys container holds "+list(r.Held, ", "))
	}
	if len(r.Others) > 0 {
		sentences = append(sentences, "Other values of Secrets reach tools as they are: "+list(r.Others, ", "))
	}
	return reason, strings.Join(sentences, ". ")
}

// maxListed keeps one long list from crowding the others out of a message.
const maxListed = 12

func list(items []string, separator string) string {
	if len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], separator), len(items)-maxListed)
	}
	return strings.Join(items, separator)
}

// Package references follows the ConfigMaps and Secrets that sessions name. They are the user's, so
// they stay out of the manager's cache: each is read once, and again when it changes.
package references

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/controllers/internal/digest"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

type object struct {
	kind kind
	types.NamespacedName
}

// maxKept is the size of the largest value of a ConfigMap that is kept, Pi's own files aside. No key is so long.
const maxKept = 16 << 10

// Content is what is remembered of a ConfigMap or a Secret. The zero value stands for one that does not exist.
// Sessions share its maps, so nobody may change them.
type Content struct {
	UID types.UID
	// Sums has every key.
	Sums map[string][sha256.Size]byte
	// Values has every key of a Secret, and those of a ConfigMap that may hold a credential.
	Values map[string][]byte
	// Binary has the keys of a ConfigMap that can be files but not variables.
	Binary sets.Set[string]
	// logins are those in its auth.json.
	logins []Login
}

// Keys returns the keys in order.
func (c Content) Keys() []string { return slices.Sorted(maps.Keys(c.Sums)) }

// Objects holds the ConfigMaps and Secrets that a session names, by name.
type Objects struct {
	ConfigMaps, Secrets map[string]Content
}

// Fingerprint changes with the content of the objects that the session names. Their UIDs keep those who can read only
// the fingerprint from testing guesses at a Secret.
func (o Objects) Fingerprint(session *v1alpha1.PiSession) string {
	var parts []any
	for _, use := range usesOf(session) {
		content := o.ofKind(use.kind)[use.name]
		parts = append(parts, content.UID, content.Sums)
	}
	return digest.Of(parts...)
}

func (o Objects) ofKind(kind kind) map[string]Content {
	if kind == secret {
		return o.Secrets
	}
	return o.ConfigMaps
}

type entry struct {
	sessions sets.Set[types.NamespacedName]
	content  *Content
	// changes tells a reader that what it fetched is already out of date.
	changes int
}

// Tracker resolves references, and reports the sessions whose references change.
type Tracker struct {
	live    client.Reader
	changed func(session types.NamespacedName)

	mu        sync.Mutex
	entries   map[object]*entry
	bySession map[types.NamespacedName][]object
}

// NewTracker returns a Tracker that reads through live. It hears of changes only while Watch runs.
func NewTracker(live client.Reader, changed func(session types.NamespacedName)) *Tracker {
	return &Tracker{live: live, changed: changed, entries: map[object]*entry{}, bySession: map[types.NamespacedName][]object{}}
}

// Resolved is the state of a session's references.
type Resolved struct {
	Objects
	// Missing describes the first reference that is required and absent, if any.
	Missing string
	// Logins are those that spec.pi.config gives Pi.
	Logins []Login
}

// Resolve looks up what the session names, and keeps following it until Forget.
func (t *Tracker) Resolve(ctx context.Context, session *v1alpha1.PiSession) (Resolved, error) {
	uses := usesOf(session)
	objects := make([]object, len(uses))
	for i, use := range uses {
		objects[i] = object{use.kind, types.NamespacedName{Namespace: session.Namespace, Name: use.name}}
	}
	t.follow(client.ObjectKeyFromObject(session), objects)

	resolved := Resolved{Objects: Objects{ConfigMaps: map[string]Content{}, Secrets: map[string]Content{}}}
	for i, use := range uses {
		named := resolved.ofKind(use.kind)
		// All uses of an object see one version of it.
		content, seen := named[use.name]
		if !seen {
			fetched, err := t.get(ctx, objects[i])
			if err != nil {
				return Resolved{}, fmt.Errorf("read %s %q: %w", use.kind, use.name, err)
			}
			content = *fetched
			named[use.name] = content
		}
		if resolved.Missing == "" {
			resolved.Missing = use.missingFrom(content)
		}
		// Of several such files, Pi gets the last.
		if _, found := content.Sums[providers.AuthFile]; found && use.agentDir {
			resolved.Logins = content.logins
		}
	}
	return resolved, nil
}

// Forget stops following a session's references.
func (t *Tracker) Forget(session types.NamespacedName) { t.follow(session, nil) }

func (t *Tracker) follow(session types.NamespacedName, objects []object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, old := range t.bySession[session] {
		if e := t.entries[old]; e != nil && !slices.Contains(objects, old) && e.sessions.Delete(session).Len() == 0 {
			delete(t.entries, old)
		}
	}
	for _, obj := range objects {
		if t.entries[obj] == nil {
			t.entries[obj] = &entry{sessions: sets.New[types.NamespacedName]()}
		}
		t.entries[obj].sessions.Insert(session)
	}
	t.bySession[session] = objects
	if len(objects) == 0 {
		delete(t.bySession, session)
	}
}

func (t *Tracker) get(ctx context.Context, obj object) (*Content, error) {
	t.mu.Lock()
	e := t.entries[obj]
	known, changes := e.content, e.changes
	t.mu.Unlock()
	if known != nil {
		return known, nil
	}
	fetched, err := t.fetch(ctx, obj)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil && e.changes == changes {
		e.content = fetched
	}
	return fetched, err
}

func (t *Tracker) fetch(ctx context.Context, obj object) (*Content, error) {
	// Kubernetes' own types put no rule on a name, and the client refuses to ask for some, such as a/b.
	if len(validation.IsDNS1123Subdomain(obj.Name)) > 0 {
		return &Content{}, nil
	}
	var stored client.Object = &corev1.ConfigMap{}
	if obj.kind == secret {
		stored = &corev1.Secret{}
	}
	if err := t.live.Get(ctx, obj.NamespacedName, stored); err != nil {
		return &Content{}, client.IgnoreNotFound(err)
	}
	return new(ContentOf(stored)), nil
}

// ContentOf returns what is remembered of a ConfigMap or a Secret.
func ContentOf(stored client.Object) Content {
	content := Content{UID: stored.GetUID(), Sums: map[string][sha256.Size]byte{}, Values: map[string][]byte{}}
	_, isSecret := stored.(*corev1.Secret)
	add := func(key string, value []byte) {
		content.Sums[key] = sha256.Sum256(value)
		isPis := key == providers.AuthFile || key == providers.ModelsFile || key == providers.SettingsFile
		if isSecret || isPis || len(value) <= maxKept {
			// Never nil, which a patch would take for a removal.
			content.Values[key] = append([]byte{}, value...)
		}
	}
	switch stored := stored.(type) {
	case *corev1.Secret:
		for key, value := range stored.Data {
			add(key, value)
		}
	case *corev1.ConfigMap:
		for key, value := range stored.Data {
			add(key, []byte(value))
		}
		for key, value := range stored.BinaryData {
			add(key, value)
		}
		content.Binary = sets.KeySet(stored.BinaryData)
	}
	content.logins = loginsIn(content.Values[providers.AuthFile])
	return content
}

func (t *Tracker) invalidate(obj object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.entries[obj]; e != nil {
		e.content = nil
		e.changes++
		for session := range e.sessions {
			t.changed(session)
		}
	}
}

func (t *Tracker) invalidateAll(kind kind, namespace string) {
	t.mu.Lock()
	objects := slices.Collect(maps.Keys(t.entries))
	t.mu.Unlock()
	for _, obj := range objects {
		if obj.kind == kind && (namespace == "" || obj.Namespace == namespace) {
			t.invalidate(obj)
		}
	}
}

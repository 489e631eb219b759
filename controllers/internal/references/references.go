// Package references follows the ConfigMaps and Secrets that sessions name. They are the user's, so
// they stay out of the manager's cache: each is read once, summed up, and read again when it changes.
package references

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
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
)

type object struct {
	kind kind
	types.NamespacedName
}

// content is what is remembered of an object. The zero value stands for one that does not exist.
type content struct {
	uid  types.UID
	sums map[string][sha256.Size]byte
	// tls holds the keys of a certificate, which the manager has to copy.
	tls map[string][]byte
	// logins are those in its authFile.
	logins []Login
}

type entry struct {
	sessions sets.Set[types.NamespacedName]
	content  *content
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
	// Digest changes with anything that Pi reads at its start.
	Digest string
	// Missing describes the first reference that is required and absent, if any.
	Missing string
	// TLS is the content of spec.access.tlsSecretName, if that exists.
	TLS map[string][]byte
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

	var resolved Resolved
	hash := sha256.New()
	for i, use := range uses {
		content, err := t.get(ctx, objects[i])
		if err != nil {
			return Resolved{}, fmt.Errorf("read %s %q: %w", use.kind, use.name, err)
		}
		if resolved.Missing == "" {
			resolved.Missing = use.missingFrom(content)
		}
		// Of several such files, Pi gets the last.
		if _, found := content.sums[authFile]; found && use.agentDir {
			resolved.Logins = content.logins
		}
		switch use.purpose {
		case serves:
			resolved.TLS = content.tls
		case readAtStart:
			// The UID keeps those who can read only the pod from testing guesses at a Secret.
			fmt.Fprintf(hash, "%d %s\n", i, content.uid)
			for _, key := range slices.Sorted(maps.Keys(content.sums)) {
				if use.key == "" || use.key == key {
					fmt.Fprintf(hash, "%s %x\n", key, content.sums[key])
				}
			}
		}
	}
	resolved.Digest = hex.EncodeToString(hash.Sum(nil))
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
	if t.bySession[session] = objects; len(objects) == 0 {
		delete(t.bySession, session)
	}
}

func (t *Tracker) get(ctx context.Context, obj object) (*content, error) {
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

func (t *Tracker) fetch(ctx context.Context, obj object) (*content, error) {
	// Kubernetes' own types put no rule on a name, and the client refuses to ask for some, such as a/b.
	if len(validation.IsDNS1123Subdomain(obj.Name)) > 0 {
		return &content{}, nil
	}
	var stored client.Object = &corev1.ConfigMap{}
	if obj.kind == secret {
		stored = &corev1.Secret{}
	}
	if err := t.live.Get(ctx, obj.NamespacedName, stored); err != nil {
		return &content{}, client.IgnoreNotFound(err)
	}
	result := &content{uid: stored.GetUID(), sums: map[string][sha256.Size]byte{}}
	switch stored := stored.(type) {
	case *corev1.Secret:
		result.tls, result.logins = map[string][]byte{}, loginsIn(stored.Data[authFile])
		for key, value := range stored.Data {
			result.sums[key] = sha256.Sum256(value)
			if key == corev1.TLSCertKey || key == corev1.TLSPrivateKeyKey || key == v1alpha1.SecretKeyCA {
				result.tls[key] = value
			}
		}
	case *corev1.ConfigMap:
		result.logins = append(loginsIn([]byte(stored.Data[authFile])), loginsIn(stored.BinaryData[authFile])...)
		for key, value := range stored.Data {
			result.sums[key] = sha256.Sum256([]byte(value))
		}
		for key, value := range stored.BinaryData {
			result.sums[key] = sha256.Sum256(value)
		}
	}
	return result, nil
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

//go:build linux

package main

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

var anyUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func (o storedObject) is(resource string) bool {
	return bytes.Contains(o.Key, []byte("/"+resource+"/"))
}

func isTurn(o storedObject) bool        { return o.is("piturns") }
func isService(o storedObject) bool     { return o.is("services") || o.is("ipaddresses") }
func isSessionsOwn(o storedObject) bool { return !isTurn(o) && !isService(o) }

// objectsOf picks a session's objects and PiTurns, but not its Events, which go after an hour.
func objectsOf(session types.NamespacedName, all []storedObject) []storedObject {
	return slices.DeleteFunc(slices.Clone(all), func(o storedObject) bool {
		if o.is("ipaddresses") {
			return !bytes.Contains(o.Value, []byte(session.Name))
		}
		return !bytes.Contains(o.Key, []byte(session.String())) || o.is("events")
	})
}

// measured returns some of what etcd holds for the first session.
func (f *fleet) measured(wanted func(storedObject) bool) []storedObject {
	return slices.DeleteFunc(objectsOf(f.key(0), f.api.stored(f.ctx)), func(o storedObject) bool { return !wanted(o) })
}

func (f *fleet) addStorage(what string, objects []storedObject) {
	var size float64
	for _, object := range objects {
		size += float64(len(object.Value))
	}
	f.add("etcd: objects for "+what, float64(len(objects)))
	f.add("etcd: KiB for "+what, size/1024)
}

// copyOriginals writes straight to etcd. Each copy has its own name, UIDs and bridge id, of the original's lengths, so
// that the stored encoding stays valid.
func (f *fleet) copyOriginals() {
	f.log("copying %d sessions in etcd", f.size-f.namespaces)
	all := f.api.stored(f.ctx)
	originals, uids := make([][]storedObject, f.namespaces), make([][][]byte, f.namespaces)
	for i := range originals {
		// Only the API server can give a Service its address.
		originals[i] = slices.DeleteFunc(objectsOf(f.key(i), all), isService)
		for _, object := range originals[i] {
			uids[i] = append(uids[i], anyUID.FindAll(object.Value, -1)...)
		}
		slices.SortFunc(uids[i], bytes.Compare)
		uids[i] = slices.CompactFunc(uids[i], bytes.Equal)
	}
	f.each(f.size-f.namespaces, func(ctx context.Context, i int) error {
		original, session := i%f.namespaces, i+f.namespaces
		from, to := f.key(original), f.key(session)
		copies := slices.Clone(originals[original])
		replace := func(old, with []byte) {
			for j, object := range copies {
				copies[j] = storedObject{Key: bytes.ReplaceAll(object.Key, old, with), Value: bytes.ReplaceAll(object.Value, old, with)}
			}
		}
		replace([]byte(from.Name), []byte(to.Name))
		replace([]byte(bridgeID(from.Name)), []byte(bridgeID(to.Name)))
		for _, uid := range uids[original] {
			replace(uid, []byte(uuid.NewUUID()))
		}
		f.turns[session] = *turnsEach
		f.node.setPastTurns(to, *turnsEach)
		return f.api.store(ctx, copies)
	})

	// The API server's own cache follows etcd at its own pace, and PiTurns are the most of its work.
	last, fromCache := f.key(f.size-1), &kube.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: "0"}}
	for name, object := range map[string]kube.Object{last.Name: &v1alpha1.PiSession{}, turnName(last.Name, 1): &v1alpha1.PiTurn{}} {
		for {
			err := f.api.Get(f.ctx, types.NamespacedName{Namespace: last.Namespace, Name: name}, object, fromCache)
			bt.Must(f.r, kube.IgnoreNotFound(err))
			if err == nil {
				break
			}
			f.sleep(pollInterval)
		}
	}
}

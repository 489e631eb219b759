package v1alpha1

import "strconv"

// Labels that the manager puts on what it creates.
const (
	// LabelManagedBy, with the value ManagedBy, marks the objects that the manager may cache and adopt.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "pi-operator"
	// LabelSession holds the name of the PiSession that an object belongs to. PiTurns get it too.
	LabelSession = "pi-operator.dev/session"
)

// LabelAttach is on the PiSessions that pi-attach makes. With any value, it gives the pod a keys container, which
// holds the keys that a writer sends in a launch.
const LabelAttach = "pi-operator.dev/attach"

// Annotations by which a user asks something of a PiSession. The value is the time of the request.
// The manager acts once on each new value and copies it to the status, so clocks need not agree.
const (
	// AnnotationWakeAt brings the pod of a suspended, closed or archived session back for a while.
	AnnotationWakeAt = "pi-operator.dev/wake-at"
	// AnnotationOpenAt opens a session that its writer closed.
	AnnotationOpenAt = "pi-operator.dev/open-at"
)

// A session's pod, Service, PersistentVolumeClaim and NetworkPolicy have the session's own name.
const (
	// MaxSessionNameLength leaves room for the longest suffix in a 63-character name.
	MaxSessionNameLength = 54
	// ContainerPi is the container that runs Pi and its tools.
	ContainerPi = "pi"
	// ContainerBridge is the container that holds the journal.
	ContainerBridge = "bridge"
	// ContainerKeys is the container that holds the keys of providers and the credential of git.
	ContainerKeys = "keys"
	// BridgePort is where the bridge serves its protocol, on the pod and on the Service.
	BridgePort = 7420
)

// Keys of the writer's and the observers' Secrets.
const (
	// SecretKeyURL is the bridge's address inside the cluster. It is absent if the session has no Service.
	SecretKeyURL = "url"
	// SecretKeyToken is the bearer token of the role. Replace it to rotate it.
	SecretKeyToken = "token"
	// SecretKeyCA is the PEM bundle that verifies the bridge's certificate.
	SecretKeyCA = "ca.crt"
)

// WriterSecretName names the Secret whose token may prompt the session.
func WriterSecretName(session string) string { return session + "-writer" }

// ObserverSecretName names the Secret whose token may only read the session.
func ObserverSecretName(session string) string { return session + "-observer" }

// BridgeSecretName names the Secret that only the bridge and the manager need.
func BridgeSecretName(session string) string { return session + "-bridge" }

// KeysSecretName names the Secret that the manager derives from the session's credentials. It has a dot
// because users give names like NAME-keys to Secrets of their own.
func KeysSecretName(session string) string { return session + ".keys" }

// MirroredTurnName names the PiTurn that mirrors a turn. No session name has a dot, and few names
// that people choose do, so it is unlikely to be taken.
func MirroredTurnName(session string, number int64) string {
	return session + "." + strconv.FormatInt(number, 10)
}

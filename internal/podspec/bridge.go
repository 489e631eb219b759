package podspec

// BridgeHost returns the name that a session's certificate has, whether or not there is a Service of that name. It
// needs no knowledge of the cluster's domain.
func BridgeHost(namespace, session string) string { return session + "." + namespace + ".svc" }

// PodProtocolPrefix and a pod's UID make an ALPN protocol, which a client that dials the pod's own address offers
// beside HTTP. The bridge of any other pod then refuses the handshake. An address passes from pod to pod, and a
// certificate of the user's, such as a wildcard, does not tell their sessions apart.
const PodProtocolPrefix = "pi-operator.dev/pod/"

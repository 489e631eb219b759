# A session whose only way out is an HTTP proxy: here, a Service "proxy" in the namespace "egress", whose pods
# have the label app=proxy. The variables tell Pi and its tools about the proxy. The policy is what binds them.
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: proxied
spec:
  pi:
    model: anthropic/claude-opus-5-5
    envFrom:
      - secretRef:
          name: provider
    # Programs differ in the case that they read.
    env:
      - {name: HTTPS_PROXY, value: "http://proxy.egress.svc:3128"}
      - {name: https_proxy, value: "http://proxy.egress.svc:3128"}
      - {name: HTTP_PROXY, value: "http://proxy.egress.svc:3128"}
      - {name: http_proxy, value: "http://proxy.egress.svc:3128"}
      - {name: NO_PROXY, value: "localhost,127.0.0.1"}
      - {name: no_proxy, value: "localhost,127.0.0.1"}
---
# The bridge opens no connections, so this does not hinder it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: proxied-egress
spec:
  podSelector:
    matchLabels:
      pi-operator.dev/session: proxied
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: egress
          podSelector:
            matchLabels:
              app: proxy
      ports:
        - port: 3128
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}

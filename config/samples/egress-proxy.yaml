# A session whose only way to the internet is an HTTP proxy: here, a Service "proxy" in the namespace "egress".
# The variables tell Pi and its tools about the proxy, and open its Service. egress: Listed is what binds them.
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: proxied
spec:
  network:
    egress: Listed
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

# shellcheck shell=bash
# Certificates and configuration files.

# One certificate is both every server's and the administrator's.
write_pki() {
  local new=(openssl req -x509 -days 3650 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  "${new[@]}" -subj /CN=test-ca -keyout "$PKI/ca.key" -out "$PKI/ca.crt"
  "${new[@]}" -subj /O=system:masters/CN=admin -keyout "$PKI/tls.key" -out "$PKI/tls.crt" \
    -CA "$PKI/ca.crt" -CAkey "$PKI/ca.key" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:$NODE_IP,IP:$API_IP,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
  openssl ecparam -name prime256v1 -genkey -noout -out "$PKI/sa.key"
}

write_kubeconfig() {
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$NODE_IP:6443", certificate-authority: "$PKI/ca.crt"}}]
users: [{name: admin, user: {client-certificate: "$PKI/tls.crt", client-key: "$PKI/tls.key"}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
END
}

write_runtime_config() {
  cat >"$STATE/etc/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true # root may lack CAP_SYS_RESOURCE
disable_apparmor = true
cni = { bin_dir = "$DEBIAN/usr/lib/cni", conf_dir = "$STATE/etc/cni" }
END
  cat >"$STATE/etc/cni/10-pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "$POD_NET", "dataDir": "/run/cni-ipam", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END
}

write_kubelet_config() {
  cat >"$STATE/etc/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: "$PKI/ca.crt"}}
tlsCertFile: "$PKI/tls.crt"
tlsPrivateKeyFile: "$PKI/tls.key"
clusterDNS: [$NODE_IP]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: /var/lib/flexvolume
protectKernelDefaults: true # check sysctls, never write them
oomScoreAdj: 0
failSwapOn: false
syncFrequency: 10s # how long a changed Secret takes to reach a pod
volumeStatsAggPeriod: 5s # how long an emptyDir can be over its limit unseen
imageGCHighThresholdPercent: 100 # a collected image could never be pulled again
evictionHard: {memory.available: 100Mi}
END
}

write_dns_config() {
  cat >"$STATE/etc/Corefile" <<END
.:53 {
  bind $NODE_IP
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$KUBECONFIG" test
  }
}
END
  printf 'nameserver %s\nsearch svc.cluster.local cluster.local\noptions ndots:5\n' "$NODE_IP" >"$STATE/etc/resolv.conf"
}

write_config() {
  write_pki 2>"$STATE/log/pki.log"
  write_kubeconfig
  write_runtime_config
  write_kubelet_config
  write_dns_config
}

# Generated from charts/pi-operator by "make generate". DO NOT EDIT.
bridge:
  image: localhost/pi-operator/bridge:0.1.0
  imagePullPolicy: IfNotPresent
  resources:
    limits:
      memory: 512Mi
    requests:
      cpu: 10m
      memory: 24Mi
keys:
  resources:
    limits:
      memory: 128Mi
    requests:
      cpu: 5m
      memory: 16Mi
networkPolicy:
  egress: Internet
  enabled: true
  from: []
  metricsFrom: []
  privateRanges: []
  to: []
session:
  access:
    service: true
  pi:
    env: []
    image: localhost/pi-operator/pi:0.1.0
    imagePullPolicy: IfNotPresent
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 50m
        ephemeral-storage: 4Gi
        memory: 256Mi
  pod: {}
  storage:
    size: 10Gi
wakeWindow: 2m

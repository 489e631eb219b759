# Generated from charts/pi-operator by "make generate". DO NOT EDIT.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "pi-operator"
  namespace: "pi-operator-system"
  labels:
    app.kubernetes.io/name: pi-operator
    app.kubernetes.io/component: manager
    app.kubernetes.io/instance: "pi-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: pi-operator
      app.kubernetes.io/component: manager
      app.kubernetes.io/instance: "pi-operator"
  template:
    metadata:
      labels:
        # Each session's NetworkPolicy admits the manager by this label.
        pi-operator.dev/manager: "true"
        app.kubernetes.io/component: manager
        app.kubernetes.io/instance: pi-operator
        app.kubernetes.io/name: pi-operator
        app.kubernetes.io/version: 0.1.0
      annotations:
        kubectl.kubernetes.io/default-container: manager
        traffic.sidecar.istio.io/excludeOutboundPorts: "7420"
    spec:
      serviceAccountName: "pi-operator"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: "localhost/pi-operator/manager:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --leader-elect
            - --config=/etc/pi-operator/config.yaml
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --log-level=info
            - --log-format=json
            - --workers=8
            - --write-rate=50
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
                  divisor: "1"
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          startupProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 30m
              memory: 96Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/pi-operator
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: pi-operator-config
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: pi-operator
                    app.kubernetes.io/component: manager
                    app.kubernetes.io/instance: "pi-operator"

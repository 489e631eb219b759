# hack/cluster/deploy.sh fills in the image.
apiVersion: v1
kind: Namespace
metadata:
  name: mock-model
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mock-model
  namespace: mock-model
spec:
  selector:
    matchLabels: {app: mock-model}
  template:
    metadata:
      labels: {app: mock-model}
    spec:
      containers:
        - name: model
          image: MOCK_MODEL_IMAGE
          args: ["-listen=:8080"]
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: mock-model
  namespace: mock-model
spec:
  selector: {app: mock-model}
  ports:
    - {name: http, port: 8080}

# A session in which Pi sends no analytics and does not call pi.dev by itself.
apiVersion: v1
kind: ConfigMap
metadata:
  name: quiet-settings
data:
  # Pi 1.7.0 removed install telemetry. Older releases read enableInstallTelemetry.
  settings.json: |
    {
      "enableAnalytics": false,
      "enableInstallTelemetry": false
    }
---
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: quiet
spec:
  pi:
    model: anthropic/claude-opus-5-5
    envFrom:
      - secretRef:
          name: provider
    env:
      # No version check and no refresh of the model catalog. The model is still called.
      - name: PI_OFFLINE
        value: "1"
    config:
      - configMapName: quiet-settings

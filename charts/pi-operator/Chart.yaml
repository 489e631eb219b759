apiVersion: v2
name: pi-operator
description: Runs the Pi coding agent on Kubernetes, so that a turn outlives the daemon that started it
type: application
version: 0.1.0
appVersion: 0.1.0
# A session's services are native sidecars, which are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [pi, coding-agent, operator]

apiVersion: v1
items:
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:53Z"
    generation: 1
    labels:
      pi-operator.dev/session: branch
    name: aside
    namespace: e2e-tybpex5x43
    resourceVersion: "636"
    uid: af4e4b26-7831-408d-8e1d-46579df2a373
  spec:
    prompt: aside
    sessionRef:
      name: branch
  status:
    bridgeID: fe4a238debada678
    completionTime: "2026-12-30T00:02:54Z"
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Finished
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    cursors:
      end: fe4a238debada678.482d439d77.30
      start: fe4a238debada678.482d439d77.12
    entries:
      conversationID: 01a2c441-bbbf-7405-8591-35174e7ff04c
      first: 7f5f095e
      last: c3fe38a4
    number: 3
    observedGeneration: 1
    origin: PiTurn
    phase: Succeeded
    reason: Completed
    reply: 'echo: aside'
    startTime: "2026-12-30T00:02:53Z"
    usage:
      inputTokens: 10
      outputTokens: 5
      totalTokens: 15
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:54Z"
    generation: 1
    labels:
      pi-operator.dev/session: review
    name: asking
    namespace: e2e-tybpex5x43
    resourceVersion: "641"
    uid: ba92d9d3-872f-4810-ba60-3e584e25a4b1
  spec:
    prompt: ask confirm
    sessionRef:
      name: review
  status:
    bridgeID: 6b4a533c0021a7e0
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:54Z"
      message: Answer status.dialogs in spec.answers
      observedGeneration: 1
      reason: DialogOpen
      status: "False"
      type: Finished
    cursors:
      start: 6b4a533c0021a7e0.6fdc35571d.107
    dialogs:
    - id: cab278e9-7435-492c-8e64-8058ce40742e
      message: Go on?
      method: confirm
      title: Question
    entries:
      conversationID: 01a2c441-afac-7eb6-8be9-2eeb6cd3789e
      first: ab1e6b83
    number: 5
    observedGeneration: 1
    origin: PiTurn
    phase: WaitingForInput
    reason: DialogOpen
    startTime: "2026-12-30T00:02:54Z"
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:49Z"
    generation: 1
    labels:
      pi-operator.dev/session: review
    name: four
    namespace: e2e-tybpex5x43
    resourceVersion: "574"
    uid: f8b58dc2-202e-4ced-9874-7f42b28077f6
  spec:
    prompt: four
    sessionRef:
      name: review
  status:
    bridgeID: 6b4a533c0021a7e0
    completionTime: "2026-12-30T00:02:50Z"
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:50Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Finished
    - lastTransitionTime: "2026-12-30T00:02:50Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    cursors:
      end: 6b4a533c0021a7e0.6fdc35571d.107
      start: 6b4a533c0021a7e0.6fdc35571d.89
    entries:
      conversationID: 01a2c441-afac-7eb6-8be9-2eeb6cd3789e
      first: f66b372d
      last: "48661036"
    number: 4
    observedGeneration: 1
    origin: PiTurn
    phase: Succeeded
    reason: Completed
    reply: 'echo: four'
    startTime: "2026-12-30T00:02:50Z"
    usage:
      inputTokens: 10
      outputTokens: 5
      totalTokens: 15
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:47Z"
    generation: 1
    labels:
      pi-operator.dev/session: review
    name: one
    namespace: e2e-tybpex5x43
    resourceVersion: "549"
    uid: 326a106f-90c5-45d2-9410-ec98f2c6e3bb
  spec:
    prompt: one
    sessionRef:
      name: review
  status:
    bridgeID: 6b4a533c0021a7e0
    completionTime: "2026-12-30T00:02:48Z"
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Finished
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    cursors:
      end: 6b4a533c0021a7e0.6fdc35571d.30
      start: 6b4a533c0021a7e0.6fdc35571d.10
    entries:
      conversationID: 01a2c441-aa18-7198-ac0d-82d105437713
      first: 09ca9752
      last: 0564d542
    number: 1
    observedGeneration: 1
    origin: PiTurn
    phase: Succeeded
    reason: Completed
    reply: 'echo: one'
    startTime: "2026-12-30T00:02:48Z"
    usage:
      inputTokens: 10
      outputTokens: 5
      totalTokens: 15
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:48Z"
    generation: 1
    labels:
      pi-operator.dev/session: review
    name: three
    namespace: e2e-tybpex5x43
    resourceVersion: "561"
    uid: 40b33a5b-9ee2-4444-a947-bbed2ebda5ac
  spec:
    prompt: three
    sessionRef:
      name: review
  status:
    bridgeID: 6b4a533c0021a7e0
    completionTime: "2026-12-30T00:02:48Z"
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Finished
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    cursors:
      end: 6b4a533c0021a7e0.6fdc35571d.78
      start: 6b4a533c0021a7e0.6fdc35571d.60
    entries:
      conversationID: 01a2c441-aa18-7198-ac0d-82d105437713
      first: 4fdaab67
      last: 479c60b0
    number: 3
    observedGeneration: 1
    origin: PiTurn
    phase: Succeeded
    reason: Completed
    reply: 'echo: three'
    startTime: "2026-12-30T00:02:48Z"
    usage:
      inputTokens: 10
      outputTokens: 5
      totalTokens: 15
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiTurn
  metadata:
    creationTimestamp: "2026-12-30T00:02:48Z"
    generation: 1
    labels:
      pi-operator.dev/session: review
    name: two
    namespace: e2e-tybpex5x43
    resourceVersion: "555"
    uid: 79e273f5-a359-4b15-9175-30d3074cd85f
  spec:
    prompt: bash echo written >notes
    sessionRef:
      name: review
  status:
    bridgeID: 6b4a533c0021a7e0
    completionTime: "2026-12-30T00:02:48Z"
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Finished
    - lastTransitionTime: "2026-12-30T00:02:48Z"
      message: ""
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: Succeeded
    cursors:
      end: 6b4a533c0021a7e0.6fdc35571d.60
      start: 6b4a533c0021a7e0.6fdc35571d.30
    entries:
      conversationID: 01a2c441-aa18-7198-ac0d-82d105437713
      first: bc344c8a
      last: 98421cdd
    number: 2
    observedGeneration: 1
    origin: PiTurn
    phase: Succeeded
    reason: Completed
    reply: 'tool said: (no output)'
    startTime: "2026-12-30T00:02:48Z"
    usage:
      inputTokens: 20
      outputTokens: 10
      totalTokens: 30
kind: List
metadata:
  resourceVersion: ""

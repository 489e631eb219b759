apiVersion: v1
items:
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiSession
  metadata:
    creationTimestamp: "2026-12-30T00:02:50Z"
    generation: 1
    name: branch
    namespace: e2e-tybpex5x43
    resourceVersion: "637"
    uid: e59853f6-6e77-4748-9896-e47183d5c4af
  spec:
    forkFrom:
      sessionRef:
        name: review
      turnNumber: 2
      workspace: Copy
    journal:
      whenFull: Pause
    pi:
      args:
      - --extension
      - /opt/extensions/ask.ts
      config:
      - configMapName: mock-model
      env:
      - name: PI_OFFLINE
        value: "1"
      model: mock/mock
      setup:
      - command:
        - sh
        - -c
        - echo ran >>steps
        name: count
        run: OnChange
        timeout: 10m0s
    pod:
      volumeMounts:
      - mountPath: /repository
        name: repository
      volumes:
      - configMap:
          name: repository
        name: repository
    state: Open
    storage:
      retention: Retain
      size: 512Mi
    turnHistoryLimit: 100
    workspace:
      path: /workspace
  status:
    bridge:
      id: fe4a238debada678
      incarnation: 1
      version: dev
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:53Z"
      message: Pi is running
      observedGeneration: 1
      reason: PiRunning
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T00:02:50Z"
      message: ""
      observedGeneration: 1
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-12-30T00:02:51Z"
      message: ""
      observedGeneration: 1
      reason: Connected
      status: "True"
      type: Reachable
    - lastTransitionTime: "2026-12-30T00:02:51Z"
      message: ""
      observedGeneration: 1
      reason: NoWriter
      status: "False"
      type: Attached
    - lastTransitionTime: "2026-12-30T00:02:53Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: HistorySynced
    - lastTransitionTime: "2026-12-30T00:02:51Z"
      message: ""
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: JournalHealthy
    - lastTransitionTime: "2026-12-30T00:02:53Z"
      message: Pi reopened its conversation
      observedGeneration: 1
      reason: Resumed
      status: "True"
      type: Resumed
    conversation:
      entries: 11
      file: /data/sessions/2026-12-30T00-02-52-004Z_01a2c441-bbbf-7405-8591-35174e7ff04c.jsonl
      historyCursor: c3fe38a4
      id: 01a2c441-bbbf-7405-8591-35174e7ff04c
      messages: 8
      model: mock/mock
      thinkingLevel: "off"
      toolCalls: 1
    endpoint: https://branch.e2e-tybpex5x43.svc:7420
    fork:
      turnNumber: 2
    headTurnNumber: 3
    journal:
      first: fe4a238debada678.482d439d77.0
      last: fe4a238debada678.482d439d77.30
      sizeBytes: 14394
    lastTurnNumber: 3
    mirroredTurnNumber: 3
    observedGeneration: 1
    phase: Idle
    pi:
      process: 1
      version: 1.10.0
    state: Open
    usage:
      inputTokens: 10
      outputTokens: 5
      totalTokens: 15
- apiVersion: pi-operator.dev/v1alpha1
  kind: PiSession
  metadata:
    creationTimestamp: "2026-12-30T00:02:29Z"
    generation: 1
    name: review
    namespace: e2e-tybpex5x43
    resourceVersion: "640"
    uid: e3deec8d-a474-4f45-8844-020f3c27bf5d
  spec:
    journal:
      whenFull: Pause
    pi:
      args:
      - --extension
      - /opt/extensions/ask.ts
      config:
      - configMapName: mock-model
      env:
      - name: PI_OFFLINE
        value: "1"
      model: mock/mock
      setup:
      - command:
        - sh
        - -c
        - echo ran >>steps
        name: count
        run: OnChange
        timeout: 10m
    pod:
      volumeMounts:
      - mountPath: /repository
        name: repository
      volumes:
      - configMap:
          name: repository
        name: repository
    state: Open
    storage:
      retention: Retain
      size: 512Mi
    turnHistoryLimit: 100
    workspace:
      git:
        url: /repository/bundle
      path: /workspace
  status:
    activeTurn:
      name: asking
      number: 5
      origin: PiTurn
      startTime: "2026-12-30T00:02:54Z"
    bridge:
      id: 6b4a533c0021a7e0
      incarnation: 1
      version: dev
    conditions:
    - lastTransitionTime: "2026-12-30T00:02:49Z"
      message: Pi is running
      observedGeneration: 1
      reason: PiRunning
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-30T00:02:44Z"
      message: ""
      observedGeneration: 1
      reason: UpToDate
      status: "True"
      type: UpToDate
    - lastTransitionTime: "2026-12-30T00:02:45Z"
      message: ""
      observedGeneration: 1
      reason: Connected
      status: "True"
      type: Reachable
    - lastTransitionTime: "2026-12-30T00:02:45Z"
      message: ""
      observedGeneration: 1
      reason: NoWriter
      status: "False"
      type: Attached
    - lastTransitionTime: "2026-12-30T00:02:49Z"
      message: ""
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: HistorySynced
    - lastTransitionTime: "2026-12-30T00:02:45Z"
      message: ""
      observedGeneration: 1
      reason: Healthy
      status: "True"
      type: JournalHealthy
    - lastTransitionTime: "2026-12-30T00:02:49Z"
      message: Pi reopened its conversation
      observedGeneration: 1
      reason: Resumed
      status: "True"
      type: Resumed
    conversation:
      entries: 12
      file: /data/sessions/2026-12-30T00-02-48-876Z_01a2c441-afac-7eb6-8be9-2eeb6cd3789e.jsonl
      historyCursor: ab1e6b83
      id: 01a2c441-afac-7eb6-8be9-2eeb6cd3789e
      messages: 9
      model: mock/mock
      thinkingLevel: "off"
      toolCalls: 1
    dialogs:
    - id: cab278e9-7435-492c-8e64-8058ce40742e
      message: Go on?
      method: confirm
      title: Question
    endpoint: https://review.e2e-tybpex5x43.svc:7420
    headTurnNumber: 4
    journal:
      first: 6b4a533c0021a7e0.6fdc35571d.0
      last: 6b4a533c0021a7e0.6fdc35571d.117
      sizeBytes: 70964
    lastTurnNumber: 5
    mirroredTurnNumber: 5
    observedGeneration: 1
    phase: WaitingForInput
    pi:
      process: 2
      version: 1.10.0
    state: Open
    usage:
      inputTokens: 50
      outputTokens: 25
      totalTokens: 75
kind: List
metadata:
  resourceVersion: ""

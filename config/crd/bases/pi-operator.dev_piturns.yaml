---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: piturns.pi-operator.dev
spec:
  group: pi-operator.dev
  names:
    categories:
    - pi
    kind: PiTurn
    listKind: PiTurnList
    plural: piturns
    shortNames:
    - pit
    singular: piturn
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sessionRef.name
      name: Session
      type: string
    - jsonPath: .status.number
      name: Turn
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.origin
      name: Origin
      type: string
    - jsonPath: .status.spend.tokens
      name: Tokens
      type: integer
    - jsonPath: .status.spend.cost
      name: Cost
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.files.changed
      name: Changed
      priority: 1
      type: integer
    - jsonPath: .status.files.added
      name: Added
      priority: 1
      type: integer
    - jsonPath: .status.files.removed
      name: Removed
      priority: 1
      type: integer
    - jsonPath: .status.files.snapshot
      name: Snapshot
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Finished")].message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PiTurn is one prompt and the run that answers it. It runs at most once: the session remembers it
          by name, so a PiTurn that is created again gets its old outcome.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the turn that you want. Only abort, abortedBy, answers
              and deleteAfter can change.
            properties:
              abort:
                description: Abort stops the turn, or keeps it from starting. Deleting
                  a PiTurn does not stop its turn.
                type: boolean
              abortedBy:
                description: AbortedBy is the name of the user who set abort.
                maxLength: 256
                type: string
              after:
                description: |-
                  After names a PiTurn, of any session in the namespace, that must succeed first. If that one
                  fails or is aborted, this one fails.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              answers:
                description: Answers are replies to the dialogs in status.dialogs.
                  Those that have been used may be removed.
                items:
                  description: DialogAnswer is the reply to one dialog.
                  properties:
                    by:
                      description: By is the name of the user who answers.
                      maxLength: 256
                      type: string
                    cancelled:
                      description: Cancelled dismisses a dialog of any kind.
                      type: boolean
                    confirmed:
                      description: Confirmed answers a confirm dialog.
                      type: boolean
                    dialogID:
                      description: DialogID is the id of a dialog in status.dialogs.
                      maxLength: 256
                      minLength: 1
                      type: string
                    value:
                      description: Value answers a select, input or editor dialog.
                      maxLength: 65536
                      type: string
                  required:
                  - dialogID
                  type: object
                  x-kubernetes-validations:
                  - message: 'set exactly one of confirmed, value and cancelled: true'
                    rule: '[has(self.confirmed), has(self.value), has(self.cancelled)
                      && self.cancelled].exists_one(set, set)'
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - dialogID
                x-kubernetes-list-type: map
              budget:
                description: Budget lowers the session's budget.perTurn for this turn.
                  It can't raise it.
                properties:
                  cost:
                    description: |-
                      Cost is in US dollars at Pi's prices, such as 2.50. A model with no price is then refused.
                      Unset, there is no limit.
                    exclusiveMinimum: true
                    maximum: 1000000000
                    minimum: 0
                    type: number
                  tokens:
                    description: Tokens counts input, output, cache reads and cache
                      writes. Unset, there is no limit.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 1
                    type: integer
                type: object
              deleteAfter:
                description: |-
                  DeleteAfter deletes the PiTurn this long after it has finished. Unset, the session's
                  expiry.deleteTurnsAfter holds, or else the PiTurn stays.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, in units of h, m, s
                    or ms, such as 168h for a week
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s')
              mirror:
                description: |-
                  Mirror is set by the manager, on a PiTurn that shows a turn which a daemon or an extension
                  started. Such a PiTurn holds no prompt or reply.
                properties:
                  bridgeID:
                    description: BridgeID is the bridge whose journal holds the turn.
                    maxLength: 128
                    type: string
                  turnNumber:
                    description: TurnNumber is the turn's number there.
                    format: int64
                    minimum: 1
                    type: integer
                required:
                - bridgeID
                - turnNumber
                type: object
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              prompt:
                description: Prompt is the text for Pi. Whoever can read the PiTurn
                  can read it.
                maxLength: 262144
                minLength: 1
                type: string
              promptedBy:
                description: |-
                  PromptedBy is your user name, for the timeline. Where there is a gateway, the API server refuses any other,
                  here and in abortedBy and an answer's by. Elsewhere these are claims.
                maxLength: 256
                type: string
              retries:
                description: |-
                  Retries is how often the work goes on in a new turn after Pi or its pod was lost. That turn tells the
                  model what happened; the prompt is never sent again. The attempts share the budget, and each has the whole timeout.
                format: int32
                maximum: 10
                minimum: 0
                type: integer
              sessionRef:
                description: 'SessionRef is the session that runs the turn: the one
                  of that name now or, if there is none, the next.'
                properties:
                  name:
                    description: Name of the PiSession.
                    maxLength: 54
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              timeout:
                description: |-
                  Timeout aborts the turn if it runs for longer, and takes the place of the session's
                  turnTimeout. Time spent waiting for the session does not count.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s, in units of h, m, s
                    or ms, such as 30m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s')
              writerGeneration:
                description: |-
                  WriterGeneration lets the turn run while the writer of that generation is attached; without
                  it, the turn waits for the writer to leave. The turn fails if that writer has been superseded.
                format: int64
                maximum: 9007199254740991
                minimum: 1
                type: integer
            required:
            - sessionRef
            type: object
            x-kubernetes-validations:
            - message: prompt is required, except in a PiTurn that the manager creates
                as a mirror, which has none
              rule: has(self.prompt) != has(self.mirror)
            - message: a mirror takes neither after nor timeout
              rule: '!has(self.mirror) || !(has(self.after) || has(self.timeout))'
            - message: prompt is immutable; create a PiTurn with another name
              rule: has(self.prompt) == has(oldSelf.prompt) && (!has(self.prompt)
                || self.prompt == oldSelf.prompt)
            - message: after is immutable
              rule: has(self.after) == has(oldSelf.after) && (!has(self.after) ||
                self.after == oldSelf.after)
            - message: timeout is immutable
              rule: has(self.timeout) == has(oldSelf.timeout) && (!has(self.timeout)
                || duration(self.timeout) == duration(oldSelf.timeout))
            - message: a mirror takes no budget
              rule: '!has(self.mirror) || !has(self.budget)'
            - message: budget is immutable
              rule: '(has(self.budget) && has(self.budget.tokens) ? self.budget.tokens
                : 0) == (has(oldSelf.budget) && has(oldSelf.budget.tokens) ? oldSelf.budget.tokens
                : 0) && (has(self.budget) && has(self.budget.cost) ? self.budget.cost
                : 0.0) == (has(oldSelf.budget) && has(oldSelf.budget.cost) ? oldSelf.budget.cost
                : 0.0)'
            - message: writerGeneration is immutable
              rule: has(self.writerGeneration) == has(oldSelf.writerGeneration) &&
                (!has(self.writerGeneration) || self.writerGeneration == oldSelf.writerGeneration)
            - message: a mirror takes no retries
              rule: '!has(self.mirror) || !has(self.retries)'
            - message: retries is immutable
              rule: '(has(self.retries) ? self.retries : 0) == (has(oldSelf.retries)
                ? oldSelf.retries : 0)'
            - message: abort can't be taken back
              rule: '!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) &&
                self.abort)'
            - message: promptedBy can be removed, but not added or changed
              rule: '!has(self.promptedBy) || (has(oldSelf.promptedBy) && self.promptedBy
                == oldSelf.promptedBy)'
            - message: abortedBy needs abort
              rule: '!has(self.abortedBy) || (has(self.abort) && self.abort)'
          status:
            default:
              observedGeneration: 0
            description: Status is what the session's journal says of the turn.
            properties:
              attempts:
                description: |-
                  Attempts are the turns that the PiTurn has had, oldest first, once a retry is due. Usage, spend
                  and files then cover them all, startTime is the first one's, and the other fields describe the last.
                items:
                  description: TurnAttempt is one of the turns of a PiTurn that is
                    retried.
                  properties:
                    completionTime:
                      description: CompletionTime is when the turn ended, or was found
                        to be lost.
                      format: date-time
                      type: string
                    number:
                      description: Number is the turn's number in its session. It
                        is absent if Pi has not started on it.
                      format: int64
                      type: integer
                    reason:
                      description: Reason is why the turn ended. It is absent until
                        then.
                      maxLength: 128
                      type: string
                    startTime:
                      description: StartTime is when the turn began.
                      format: date-time
                      type: string
                  type: object
                maxItems: 11
                type: array
                x-kubernetes-list-type: atomic
              bridgeID:
                description: BridgeID is the bridge that took the turn.
                maxLength: 128
                type: string
              completionTime:
                description: CompletionTime is when the turn ended.
                format: date-time
                type: string
              conditions:
                description: Conditions are Finished and, once that is True, one of
                  Succeeded, Failed and Aborted.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              creationOrder:
                description: |-
                  CreationOrder orders the waiting PiTurns that were created within one second. It is the
                  resourceVersion that the PiTurn had when the manager first saw it.
                maxLength: 128
                type: string
              cursors:
                description: Cursors locate the turn in the journal.
                properties:
                  end:
                    description: End is the record that ended the turn.
                    maxLength: 256
                    type: string
                  start:
                    description: 'Start lies just before the turn: attach after it
                      to replay the whole turn.'
                    maxLength: 256
                    type: string
                type: object
              deleteTime:
                description: |-
                  DeleteTime is when the finished PiTurn will be deleted. There is none while another waits for it
                  in spec.after, or while a later session of the same name would run it again.
                format: date-time
                type: string
              dialogs:
                description: Dialogs wait for spec.answers. At most 16 are shown.
                items:
                  description: Dialog is a question from an extension that waits for
                    an answer.
                  properties:
                    deadline:
                      description: Deadline is when the extension stops waiting, if
                        it set a timeout.
                      format: date-time
                      type: string
                    id:
                      description: ID is what an answer gives as its dialogID.
                      maxLength: 256
                      type: string
                    message:
                      description: Message is the detail of a confirm dialog.
                      maxLength: 1024
                      type: string
                    method:
                      description: 'Method is the kind of question: confirm, select,
                        input or editor.'
                      maxLength: 64
                      type: string
                    options:
                      description: Options are the choices of a select dialog.
                      items:
                        maxLength: 256
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    title:
                      description: Title is the question.
                      maxLength: 1024
                      type: string
                  required:
                  - id
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              entries:
                description: Entries locate the turn in Pi's conversation.
                properties:
                  conversationID:
                    description: ConversationID is the conversation that holds the
                      entries.
                    maxLength: 256
                    type: string
                  first:
                    description: First is the turn's first entry.
                    maxLength: 256
                    type: string
                  last:
                    description: Last is the entry that a fork from this turn ends
                      with.
                    maxLength: 256
                    type: string
                  rebuilt:
                    description: Rebuilt says that Pi's own entries were lost, and
                      that these were made from the journal.
                    type: boolean
                type: object
              files:
                description: Files is what the turn did to the workspace in all its
                  attempts, once it has ended. It is unset without snapshots.
                properties:
                  added:
                    description: Added counts new files.
                    format: int64
                    type: integer
                  branch:
                    description: Branch is the branch that it was on.
                    maxLength: 256
                    type: string
                  changed:
                    description: Changed counts files with other content or another
                      mode.
                    format: int64
                    type: integer
                  commit:
                    description: Commit is what the workspace's repository had checked
                      out after the turn.
                    maxLength: 64
                    type: string
                  message:
                    description: Message says why Snapshot is not Exact.
                    maxLength: 1024
                    type: string
                  removed:
                    description: Removed counts deleted files.
                    format: int64
                    type: integer
                  snapshot:
                    description: Snapshot is Exact or Inexact. With Failed, TooLarge
                      or Pending there are no counts.
                    maxLength: 128
                    type: string
                type: object
              number:
                description: Number is the turn's number in its session, for forks
                  and reverts.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status reflects.
                format: int64
                type: integer
              origin:
                description: Origin says who started the turn.
                maxLength: 64
                type: string
              phase:
                description: Phase is Pending, Running or WaitingForInput, and in
                  the end Succeeded, Failed or Aborted.
                type: string
              reason:
                description: Reason is why the turn waits, or why it ended as it did.
                  The Finished condition has the detail.
                maxLength: 128
                type: string
              reply:
                description: Reply is the text of Pi's last message, up to 16 KiB.
                maxLength: 16384
                type: string
              replyTruncated:
                description: ReplyTruncated says that the reply was longer. "kubectl
                  pi reply" gives all of it.
                type: boolean
              sessionDeleteAfter:
                description: SessionDeleteAfter is the session's expiry.deleteTurnsAfter,
                  kept here so that it outlasts the session.
                type: string
              sessionUID:
                description: |-
                  SessionUID is the session that spec.sessionRef was found to name. No later one of that name runs the turn.
                  If an earlier one had run it, on the same volume, it is that one.
                maxLength: 128
                type: string
              spend:
                description: Spend is what the turn counted against the budget.
                properties:
                  cost:
                    description: Cost is in US dollars, as a decimal number.
                    maxLength: 32
                    type: string
                  tokens:
                    description: Tokens counts input, output, cache reads and cache
                      writes.
                    format: int64
                    type: integer
                type: object
              startTime:
                description: StartTime is when the turn began.
                format: date-time
                type: string
              usage:
                description: Usage is what the turn took, once it has ended.
                properties:
                  cacheReadTokens:
                    description: CacheReadTokens were read from the provider's cache.
                    format: int64
                    type: integer
                  cacheWriteTokens:
                    description: CacheWriteTokens were written to the provider's cache.
                    format: int64
                    type: integer
                  cost:
                    description: Cost is Pi's estimate in US dollars, as a decimal
                      number.
                    maxLength: 32
                    type: string
                  inputTokens:
                    description: InputTokens were sent to the model and not found
                      in its cache.
                    format: int64
                    type: integer
                  outputTokens:
                    description: OutputTokens were written by the model.
                    format: int64
                    type: integer
                  totalTokens:
                    description: TotalTokens is the sum of the four counts.
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: spec.after must name another PiTurn
          rule: '!has(self.spec.after) || self.spec.after != self.metadata.name'
    served: true
    storage: true
    subresources:
      status: {}

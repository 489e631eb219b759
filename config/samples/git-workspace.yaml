# A session that works in a clone of a private repository. For a public one, leave out secretName.
#
#   kubectl create secret generic git-login --from-literal=username=... --from-literal=password=TOKEN
#
# For an SSH URL, give the Secret the keys ssh-privatekey and known_hosts instead. Tools can use the credential
# and can't read it.
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: shop
spec:
  pi:
    model: anthropic/claude-opus-5-5
    envFrom:
      - secretRef:
          name: provider
    # Steps run in the workspace, after the clone and before Pi.
    setup:
      # Its result is on the volume, so it need not run at each start.
      - name: dependencies
        command: [npm, ci]
        run: OnChange
        timeout: 15m
  workspace:
    git:
      url: https://git.example.com/team/shop.git
      ref: main
      secretName: git-login
      # The branches that tools may push to.
      push: ["pi/*"]
  storage:
    size: 20Gi

# A session in which every tool that could change something waits for a yes. A PiTurn shows the question in
# status.dialogs and takes the answer in spec.answers; a daemon gets it as a frame.
apiVersion: v1
kind: ConfigMap
metadata:
  name: permission
data:
  permission.ts: |
    import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

    const readOnly: ReadonlySet<string> = new Set(["read", "grep", "find", "ls"]);

    export default function (pi: ExtensionAPI): void {
      pi.on("tool_call", async ({ toolName, input }, { ui }) => {
        if (readOnly.has(toolName)) return;
        if (await ui.confirm(`Allow ${toolName}?`, JSON.stringify(input))) return;
        return { block: true, reason: "The user did not allow this call." };
      });
    }
---
apiVersion: pi-operator.dev/v1alpha1
kind: PiSession
metadata:
  name: careful
spec:
  pi:
    model: anthropic/claude-opus-5-5
    envFrom:
      - secretRef:
          name: provider
    args: [--extension, /etc/permission/permission.ts]
  # A mount, since spec.pi.config would put the file where an allowed tool could delete it.
  pod:
    volumes:
      - name: permission
        configMap:
          name: permission
    volumeMounts:
      - name: permission
        mountPath: /etc/permission
        readOnly: true

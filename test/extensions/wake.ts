// Starts a run in the background, with no prompt from the client.
//
//   /wake user MS [TEXT]      after MS milliseconds, sendUserMessage
//   /wake custom MS [TEXT]    after MS milliseconds, sendMessage with triggerTurn
//
// With MS = 0 the wake is sent from inside the command.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  function wake(kind: string, text: string): void {
    if (kind === "user") pi.sendUserMessage(text, { deliverAs: "followUp" });
    else pi.sendMessage({ customType: "wake", content: text, display: true }, { triggerTurn: true, deliverAs: "followUp" });
  }

  pi.registerCommand("wake", {
    description: "Wake the agent later",
    handler: async (args) => {
      const [kind, ms, ...words] = args.split(" ");
      const text = words.join(" ") || `${kind} wake`;
      if (Number(ms) > 0) setTimeout(wake, Number(ms), kind, text);
      else wake(kind, text);
    },
  });
}

// Changes the conversation in ways that no frame reports.
//
//   /label ID TEXT     labels an entry
//   /fresh TEXT        notifies, and once Pi is idle starts a new session and sends TEXT in it
//   /swap [TEXT]       starts a new session, and there queues TEXT if given
//   prompt "relay"     wakes the agent with "relayed" in the instant that the turn settles
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.registerCommand("label", {
    description: "Label an entry",
    handler: async (args) => {
      const [id, text] = args.split(" ");
      pi.setLabel(id, text);
    },
  });
  pi.registerCommand("fresh", {
    description: "Prompt in a new session",
    handler: async (args, ctx) => {
      ctx.ui.notify("waiting", "info");
      await ctx.waitForIdle();
      await ctx.newSession({ withSession: (fresh) => fresh.sendUserMessage(args) });
    },
  });
  pi.registerCommand("swap", {
    description: "Start a new session",
    handler: async (args, ctx) => {
      await ctx.newSession({
        withSession: async (fresh) => {
          if (!args) return;
          const running = fresh.sendUserMessage("gate swapped 1");
          while (fresh.isIdle()) await sleep(1);
          await fresh.sendUserMessage(args, { deliverAs: "followUp" });
          await running;
        },
      });
    },
  });

  let relay = false;
  pi.on("before_agent_start", (event) => {
    relay = "prompt" in event && event.prompt === "relay";
  });
  pi.on("agent_settled", () => {
    if (relay) pi.sendMessage({ customType: "wake", content: "relayed", display: true }, { triggerTurn: true });
    relay = false;
  });
}

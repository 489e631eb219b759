// Chooses a model inside a turn, which no frame tells of.
//
//   prompt "pick ID"    the turn runs with the mock provider's model ID
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.on("input", async ({ text }, ctx) => {
    const model = text.startsWith("pick ") && ctx.modelRegistry.find("mock", text.slice("pick ".length));
    if (model) await pi.setModel(model);
  });
}

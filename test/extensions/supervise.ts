// Does what daemons' own extensions do.
//
//   T3_PI_RUNTIME_MODE=supervised    asks before each tool; with any other value, or none, allows all
//   /capture                         reports the number of entries in a notify frame, "captured N"
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI): void {
  pi.on("tool_call", async ({ toolName }, ctx) => {
    if (process.env.T3_PI_RUNTIME_MODE !== "supervised") return;
    if (!(await ctx.ui.confirm("Allow?", toolName))) return { block: true, reason: "not allowed" };
  });
  pi.registerCommand("capture", {
    description: "Report the history",
    handler: async (_args, ctx) => ctx.ui.notify(`captured ${ctx.sessionManager.getEntries().length}`, "info"),
  });
}

// Provokes Pi's odd cases.
//
//   /noop, /throw                 a command that does nothing, and one that fails
//   /mark TEXT                    appends a custom entry
//   /log                          writes to process.stdout, which Pi redirects
//   /fd1                          writes past that, and ends with no newline
//   /forkat ID, /goto ID          moves the conversation to an entry
//   prompt "bash echo guarded"    asks before a command that holds the word "guarded"
//   SLOW_START=MS, SLOW_SETTLE=MS delays agent_start and agent_settled
import { spawnSync } from "node:child_process";
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";

async function delay(ms: string | undefined): Promise<void> {
  if (ms) await sleep(Number(ms));
}

export default function (pi: ExtensionAPI): void {
  function command(name: string, run: (args: string, ctx: ExtensionCommandContext) => unknown): void {
    pi.registerCommand(name, { description: name, handler: async (args, ctx) => void (await run(args, ctx)) });
  }

  command("noop", () => {});
  command("throw", () => {
    throw new Error("boom");
  });
  command("mark", (args) => pi.appendEntry("mark", { args }));
  command("log", () => {
    console.log("via console.log");
    process.stdout.write("via stdout.write\n");
  });
  command("fd1", () => {
    writeSync(1, "raw line\n");
    spawnSync("echo", ["child line"], { stdio: "inherit" });
    writeSync(1, "no newline");
  });
  command("forkat", (id, ctx) => ctx.fork(id, { position: "at" }));
  command("goto", (id, ctx) => ctx.navigateTree(id, { summarize: false }));

  pi.on("tool_call", async ({ input }, ctx) => {
    const line = "command" in input ? String(input.command) : "";
    if (line.includes("guarded") && !(await ctx.ui.confirm("Run it?", line))) return { block: true, reason: "refused" };
  });
  pi.on("agent_start", () => delay(process.env.SLOW_START));
  pi.on("agent_settled", () => delay(process.env.SLOW_SETTLE));
}

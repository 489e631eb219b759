// Holds Pi up.
//
//   STALL_START=FILE    session start waits until FILE exists
//   STALL_BASH=1        the bash tool reports "stuck", never finishes, and ignores cancellation
//   /await FILE         a command that waits until FILE exists
//   /linger             leaves a detached child that holds Pi's stdout, with its id in the file "lingerer"
import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createBashTool, type ExtensionAPI } from "@earendil-works/pi-coding-agent";

async function awaitFile(file: string | undefined): Promise<void> {
  while (file && !existsSync(file)) await sleep(50);
}

export default function (pi: ExtensionAPI): void {
  pi.on("session_start", () => awaitFile(process.env.STALL_START));
  pi.registerCommand("await", { description: "Wait for a file", handler: awaitFile });
  pi.registerCommand("linger", {
    description: "Leave a child behind",
    handler: async () => {
      const child = spawn("sleep", ["600"], { detached: true, stdio: ["ignore", "inherit", "inherit"] });
      writeFileSync("lingerer", String(child.pid));
    },
  });
  if (!process.env.STALL_BASH) return;
  pi.registerTool({
    ...createBashTool(process.cwd()),
    execute: (_id, _input, _signal, update) => {
      update?.({ content: [{ type: "text", text: "stuck" }], details: undefined });
      return new Promise<never>(() => {});
    },
  });
}

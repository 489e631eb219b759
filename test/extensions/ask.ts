// Opens a dialog and reports the answer with a notify frame, "answer: JSON".
// A dialog is described as "METHOD [TIMEOUT_MS]", METHOD = confirm | select | input | editor,
// or "withdrawn" for a confirm that the extension takes back at once.
//
//   prompt "ask confirm 500"      during the turn, before the model is called
//   prompt "early confirm"        after the prompt arrives, before the run starts
//   prompt "late confirm"         as the run settles, when Pi puts off any prompt that comes
//   prompt "/ask select"          from a command, with no run
//   ASK_AT_START="input 500"      at session start; ASK_DETACHED=1 does not wait for the answer
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

function open({ ui }: ExtensionContext, description: string): Promise<unknown> {
  const [method, ms] = description.split(" ");
  const options = Number(ms) > 0 ? { timeout: Number(ms) } : undefined;
  switch (method) {
    case "confirm":
      return ui.confirm("Question", "Go on?", options);
    case "select":
      return ui.select("Question", ["red", "green"], options);
    case "input":
      return ui.input("Question", "type here", options);
    case "editor":
      return ui.editor("Question", "draft");
    case "withdrawn":
      return ui.confirm("Question", "Go on?", { signal: AbortSignal.timeout(50) });
    default:
      throw new Error(`unknown dialog method "${method}"`);
  }
}

async function ask(ctx: ExtensionContext, description: string): Promise<void> {
  const answer = await open(ctx, description);
  ctx.ui.notify(`answer: ${JSON.stringify(answer)}`, "info");
}

export default function (pi: ExtensionAPI): void {
  let pending: string | undefined;
  let late: string | undefined;
  pi.on("before_agent_start", async (event, ctx) => {
    const prompt = "prompt" in event ? event.prompt : ""; // A run that a custom message starts has none.
    if (prompt.startsWith("ask ")) pending = prompt.slice("ask ".length);
    late = prompt.startsWith("late ") ? prompt.slice("late ".length) : undefined;
    if (prompt.startsWith("early ")) await ask(ctx, prompt.slice("early ".length));
  });
  pi.on("context", async (_event, ctx) => {
    const description = pending;
    pending = undefined;
    if (description) await ask(ctx, description);
  });
  pi.on("agent_settled", async (_event, ctx) => {
    if (late) await ask(ctx, late);
  });
  pi.on("session_start", async (_event, ctx) => {
    if (!process.env.ASK_AT_START) return;
    const asked = ask(ctx, process.env.ASK_AT_START);
    if (!process.env.ASK_DETACHED) await asked;
  });
  pi.registerCommand("ask", { description: "Open a dialog", handler: (args, ctx) => ask(ctx, args) });
}

// A daemon that gives Pi one job for each line "KEY PROMPT" of its input, and prints each turn's outcome as JSON.
// Kill it at any time and start it again with the same input: no job runs twice, and no outcome is lost.
//
//   node daemon.ts --dir DIR       the folder of pi-bridge run
//   node daemon.ts --secret DIR    the session's writer Secret, mounted
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { BridgeError, type JournalRecord, runDir, secretDir, Session } from "@pi-operator/client";

async function submit(session: Session): Promise<void> {
  for await (const line of createInterface({ input: process.stdin })) {
    const [, key, message] = /^(\S+) (.+)$/s.exec(line) ?? [];
    if (!key) {
      console.error('skipped a line that is not "KEY PROMPT"');
      continue;
    }
    // Pi refuses a plain prompt during a turn. A follow-up joins it, and shares its outcome.
    // A key's command must be the same bytes each time, so the fields are sorted, as in the Go example.
    const accepted = await session.command({ message, streamingBehavior: "followUp", type: "prompt" }, key);
    if (accepted.duplicate) console.error(`${key} was sent before: ${accepted.fate}`);
  }
}

async function handle(session: Session, record: JournalRecord): Promise<void> {
  if (record.kind === "frame" && record.origin === "Writer" && record.frame.success === false) {
    console.error(`Pi refused ${record.key}: ${JSON.stringify(record.frame.error)}`);
  }
  if (record.kind !== "event") return;
  const { event } = record;
  switch (event.type) {
    case "command_resolved":
      if (event.key && event.fate !== "delivered") console.error(`${event.key}: ${event.fate}`);
      break;
    case "dialog_opened":
      // Nobody is here to ask. A dialog in the replay may be closed already.
      await session.answer(event.id, { cancelled: true }).catch((error: unknown) => {
        if (!(error instanceof BridgeError && error.code === "dialog_closed")) throw error;
      });
      break;
    case "turn_ended":
      // Store first, then acknowledge. A crash between the two repeats the outcome, with the same turn number.
      await store({ turn: event.number, key: event.key, outcome: event.outcome, reply: event.reply ?? "" });
      session.ack(record.cursor);
      break;
  }
}

function store(outcome: object): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(`${JSON.stringify(outcome)}\n`, (error) => (error ? reject(error) : resolve()));
  });
}

function fail(error: Error): never {
  console.error(error.message);
  process.exit(1);
}

async function main(): Promise<void> {
  const { dir, secret } = parseArgs({ options: { dir: { type: "string" }, secret: { type: "string" } } }).values;
  const endpoint = secret ? secretDir(secret) : dir ? runDir(dir) : fail(new Error("give --dir or --secret"));
  const session = await Session.attach(endpoint, {
    role: "writer",
    client: "example-ts",
    attachTimeoutMs: Infinity,
    onTrouble: (error) => console.error(error.message),
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void session.detach());

  submit(session).catch(fail);
  // This throws "fenced" when another daemon takes over.
  for await (const record of session) await handle(session, record);
  process.stdin.destroy();
}

main().catch(fail);

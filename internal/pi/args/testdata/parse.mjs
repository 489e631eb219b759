// Reads a JSON list of command lines, and prints what the parser of the Pi in the given folder makes of each.
import { readFileSync } from "node:fs";

const { applyAgentDirArg } = await import(`${process.argv[2]}/cli/agent-dir-arg.js`);
const { parseArgs } = await import(`${process.argv[2]}/cli/args.js`);

function read(words) {
  const first = applyAgentDirArg(words);
  if (first.kind !== "ok") return null;
  const args = parseArgs(first.args);
  const flags = {};
  for (const [name, value] of args.unknownFlags) flags[`--${name}`] = value === true ? "" : value;
  return { agentDir: first.agentDir, name: args.name, session: args.session, version: args.version, flags };
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(read)));

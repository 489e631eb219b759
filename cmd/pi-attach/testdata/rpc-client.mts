// Drives Pi's own RpcClient, and prints each event that it hands over.
//
//   node rpc-client.mts MODULE CLI_PATH prompt|resume TEXT|SESSION_FILE
interface Client {
  start(): Promise<void>;
  stop(): Promise<void>;
  onEvent(listener: (event: unknown) => void): void;
  getState(): Promise<object>;
  getMessages(): Promise<unknown[]>;
  prompt(text: string): Promise<unknown>;
  waitForIdle(timeout: number): Promise<void>;
}

const [module, cliPath, action, argument] = process.argv.slice(2);
const { RpcClient } = await import(module);
const client: Client = new RpcClient({ cliPath, model: "mock/mock", args: action === "resume" ? ["--session", argument] : [] });
const print = (value: unknown): void => console.log(JSON.stringify(value));

client.onEvent(print);
await client.start();
const idle = client.waitForIdle(120_000);
print({ type: "state", ...(await client.getState()) });
await (action === "resume" ? client.getMessages() : client.prompt(argument));
await idle;
print({ type: "state", ...(await client.getState()) });
await client.stop();
process.exit(0);

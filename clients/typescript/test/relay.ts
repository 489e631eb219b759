import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Endpoint } from "../src/index.ts";
import type { Bridge } from "./rig.ts";

/** A link to a bridge that a test can break. */
export interface Relay {
  endpoint: Endpoint;
  /** On the open connections, the bridge's bytes stop arriving. The client's still do. */
  deafen(): void;
  /** Ends the open connections, and refuses new ones until `mend`. */
  cut(): void;
  mend(): void;
}

let count = 0;

export async function startRelay(t: TestContext, bridge: Bridge): Promise<Relay> {
  const socketPath = join(bridge.scratch, `relay${count++}.sock`);
  const links: [Socket, Socket][] = [];
  let down = false;
  const server = createServer((near) => {
    if (down) return void near.destroy();
    const far = connect(join(bridge.dir, "attach.sock"));
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
    links.push([near, far]);
  });
  await once(server.listen(socketPath), "listening");
  const cut = (): void => {
    down = true;
    for (const socket of links.splice(0).flat()) socket.destroy();
  };
  t.after(() => {
    cut();
    server.close();
  });
  return {
    endpoint: () => ({ socketPath }),
    deafen: () => links.forEach(([near, far]) => far.unpipe(near).resume()),
    cut,
    mend: () => (down = false),
  };
}

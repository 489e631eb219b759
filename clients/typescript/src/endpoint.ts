import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";

export type Address = { socketPath: string } | { url: string; token: string; ca?: string };

/** Says where the bridge is. It is called for each connection, since tokens and certificates change. */
export type Endpoint = () => Address | Promise<Address>;

/** The session of `pi-bridge run --dir DIR`. */
export function runDir(dir: string): Endpoint {
  const socketPath = resolve(dir, "attach.sock");
  return () => ({ socketPath });
}

function optional(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

/** The session whose Secret NAME-writer or NAME-observer is mounted at `dir`. Without `ca.crt`, the system's roots are trusted. */
export function secretDir(dir: string): Endpoint {
  const read = async (name: string): Promise<string> => (await readFile(join(dir, name), "utf8")).trim();
  return async () => {
    const [url, token, ca] = await Promise.all([read("url").catch(optional), read("token"), read("ca.crt").catch(optional)]);
    if (url === undefined) {
      throw new Error(`the Secret has no key "url", as when its session has no Service; connect through the gateway, or set spec.access.service to true`);
    }
    return { url, token, ca };
  };
}

export interface GatewayOptions {
  url: string;
  namespace: string;
  name: string;
  /** Gives a Kubernetes token. It is asked for each call and connection, so that it can renew one. */
  token: () => string | Promise<string>;
  /** PEM; without it, the system's roots are trusted. */
  ca?: string;
}

/** A session behind a gateway. */
export function gateway({ url, namespace, name, token, ca }: GatewayOptions): Endpoint {
  const session = `${url.trim().replace(/\/$/, "")}/v1/namespaces/${encodeURIComponent(namespace)}/sessions/${encodeURIComponent(name)}`;
  return async () => ({ url: session, token: (await token()).trim(), ca });
}

/** The URL of a route, and the TLS options with which to call it. */
export function secureTarget(address: { url: string; ca?: string }, route: string): { url: URL; trust: { ca?: string; allowPartialTrustChain: boolean } } {
  const url = new URL(address.url);
  if (url.protocol !== "https:" && url.protocol !== "wss:") {
    throw new Error(`the bridge's URL must start with https://, not ${url.protocol}//, or the token would travel in the clear`);
  }
  url.protocol = "https:";
  url.pathname = url.pathname.replace(/(\/v1\/attach)?\/?$/, route);
  // With a certificate of the user's own, the Secret may hold an intermediate or the certificate itself.
  return { url, trust: { ca: address.ca, allowPartialTrustChain: address.ca !== undefined } };
}

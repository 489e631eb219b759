// The console's own API, which internal/console serves. A session's conversation, turns, files, prompts, answers, aborts
// and reverts are not here: they use the bridge's protocol, at `bridgeAddress`.
//
// Addresses are relative to the page, so the console works below any path. A refusal has the bridge's form, {code,
// message}, and its message is shown as it is. Each call is made with the caller's own rights.
import { type BrowserAddress, call, type Lifecycle, type Spend } from "@pi-operator/client/browser";

export interface SessionRef {
  namespace: string;
  name: string;
}

/** GET api/me. The code `unauthorized` asks for a sign-in. */
export interface Me {
  /** Who the caller is, if that is known. */
  user?: string;
  /** The namespace to start in. */
  namespace: string;
  /** Set if the caller may list the sessions of every namespace. */
  allNamespaces?: boolean;
  /** Set for bridges on this machine. */
  local?: boolean;
  /** Set if the server can't make sessions, and so can't fork either. */
  cannotCreate?: boolean;
}

export type Phase =
  "Pending" | "Starting" | "Idle" | "Running" | "WaitingForInput" | "Degraded" | "Stopping" | "Suspended" | "Closed" | "Archived";

export interface SessionSummary extends SessionRef {
  /** Tells it from an earlier session of the same name. */
  uid: string;
  phase: Phase;
  /** The state that holds. */
  state: Lifecycle;
  /** Why it is not ready, or how far its start or wake has come. */
  message?: string;
  /** The title of its oldest open dialog. */
  question?: string;
  /** The start of the active turn's prompt. */
  prompt?: string;
  model?: string;
  template?: string;
  /** The client that is attached as the writer. */
  writer?: string;
  /** It waits for a new chat of pi-attach. */
  spare?: boolean;
  turns?: number;
  spend?: Spend;
  /** The limit on `spend`. */
  budget?: Spend;
  /** Its last use, or else its creation. */
  usedAt: string;
}

/**
 * What the WebSocket api/sessions sends, after the client's one message, {token, namespace}. An empty namespace means all.
 * It is a WebSocket since a browser gives all tabs together only six HTTP/1.1 connections. It wakes nothing.
 */
export interface ListUpdate {
  /** Set on the first message, whose `sessions` are the whole list. */
  reset?: boolean;
  /** New or changed. With nothing to say, the server sends {} every 15 seconds. */
  sessions?: SessionSummary[];
  removed?: SessionRef[];
  /** The last message. */
  error?: { code: string; message: string };
}

export interface Template {
  name: string;
  /** A session that names no template gets this one. */
  default?: boolean;
  model?: string;
  repository?: string;
}

const tokenKey = "pi-operator.token";

/** Absent behind a proxy that adds the token. */
export function token(): string | undefined {
  return localStorage.getItem(tokenKey) ?? undefined;
}

/** `kubectl pi ui` hands its token over in the address, as #token=TOKEN. Through the gateway a person pastes one. */
export function signIn(value: string): void {
  localStorage.setItem(tokenKey, value);
}

export function signOut(): void {
  localStorage.removeItem(tokenKey);
}

function address(path: string): BrowserAddress {
  return { url: new URL(path, document.baseURI).href, token: token() };
}

function pathOf({ namespace, name }: SessionRef): string {
  return `/namespaces/${encodeURIComponent(namespace)}/sessions/${encodeURIComponent(name)}`;
}

/** Where a session's bridge answers. No call there wakes it: one that is asleep gives `unavailable`. */
export function bridgeAddress(session: SessionRef): BrowserAddress {
  return address(`api/v1${pathOf(session)}`);
}

export function listAddress(): string {
  return address("api/sessions").url.replace(/^http/, "ws");
}

export async function me(): Promise<Me> {
  const response = await call(address("api"), "/me");
  return response.json();
}

export async function templates(namespace: string): Promise<Template[]> {
  const response = await call(address("api"), `/namespaces/${encodeURIComponent(namespace)}/templates`);
  const page: { templates?: Template[] } = await response.json();
  return page.templates ?? [];
}

// These answer with any 2xx status once the request is stored. The list shows what comes of it.

export async function create({ namespace, name }: SessionRef, template?: string): Promise<void> {
  await call(address("api"), `/namespaces/${encodeURIComponent(namespace)}/sessions`, { body: { name, template } });
}

/** Makes the session `name` in the source's namespace, with the history and the files of a turn. */
export async function fork(source: SessionRef, name: string, turn: number): Promise<void> {
  await call(address("api"), `${pathOf(source)}/fork`, { body: { name, turn } });
}

/** `wake` needs only the right to observe, and also brings up the bridge of a closed or archived session. */
export async function change(session: SessionRef, verb: "wake" | "open" | "close" | "archive"): Promise<void> {
  if (verb === "wake") {
    await call(bridgeAddress(session), "/v1/wake", { body: {} });
    return;
  }
  await call(address("api"), `${pathOf(session)}/${verb}`, { body: {} });
}

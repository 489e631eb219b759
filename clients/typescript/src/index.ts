export { type Address, type Endpoint, localDir, secretDir } from "./endpoint.ts";
export { BridgeError, NoResponseError, UnansweredError } from "./errors.ts";
export type * from "./protocol.ts";
export { type Options, Session } from "./session.ts";

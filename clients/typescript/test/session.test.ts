import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, it } from "node:test";
import { type Address, BridgeError, Files, type JournalRecord, NoResponseError, runDir, secretDir, Session, UnansweredError } from "../src/index.ts";
import { startRelay } from "./relay.ts";
import { assertGapless, Bridge, certify, Model, next, streamedText, token, words } from "./rig.ts";

const model = await new Model().start();
after(() => model.stop());

const prompt = (message: string) => ({ type: "prompt", message });

// Starting Pi is most of the cost, so the tests of a group take turns on one session.
describe("the client", { concurrency: true, timeout: 180_000 }, () => {
  describe("on a unix socket", { concurrency: false }, () => {
    const bridge = new Bridge(model);
    before(() => bridge.run("--snapshots", "--tunnel-listen", "127.0.0.1:0"));
    after(() => bridge.stop());

    it("streams a turn, with line separators in its text intact", async (t) => {
      const session = await bridge.attach(t);
      const seen: JournalRecord[] = [];
      const { key } = await session.command(prompt("one\u2028two 🙂"));
      const turn = await next(session, "turn_ended", seen);
      assert.deepEqual([turn.key, turn.outcome, streamedText(seen)], [key, "Succeeded", "echo: one\u2028two 🙂"]);
      assertGapless(seen);
    });

    it("makes the pod's calls to the URLs that it listed, and ends those that nobody waits for", async (t) => {
      const server = createServer((request, response) => {
        response.writeHead(200, { seen: `${request.method} ${request.url} ${request.headers.authorization}` });
        if (request.url === "/stream") response.on("close", () => server.emit("cancelled")).flushHeaders();
        else request.pipe(response);
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      t.after(() => server.close());
      const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const session = await bridge.attach(t, { tunnel: { echo: `${base}/echo?as=one`, stream: `${base}/stream` } });
      const url = session.welcome.tunnelUrl!;

      const body = randomBytes(1 << 20).toString("hex");
      const echo = await fetch(`${url}echo?as=another`, { method: "DELETE", body, headers: { authorization: "Bearer t" } });
      assert.equal(echo.headers.get("seen"), "DELETE /echo?as=one Bearer t");
      assert.ok((await echo.text()) === body, "the body came back changed");
      assert.match(await (await fetch(`${url}admin`)).text(), /does not offer "admin"/);

      const cancelled = once(server, "cancelled");
      await (await fetch(`${url}stream`)).body!.cancel();
      await cancelled;
      server.close();
      assert.match(await (await fetch(`${url}echo`)).text(), /could not call "echo": connect ECONNREFUSED/);
      await next(session, "pi_ready"); // Pi had started with no tunnel.
    });

    it("lists a turn's changes, reads its files and its patch, and restores the start", async (t) => {
      const [session, files] = [await bridge.attach(t), new Files(bridge.endpoint)];
      await session.command(prompt("bash echo one >'a+b &c'; echo two >$'\\xff'"));
      const turn = (await next(session, "turn_ended")).number!;
      const { status, added, after } = await files.ofTurn(turn);
      assert.deepEqual([status, added, (await files.snapshot("now")).id], ["Exact", 2, after?.id]);
      const contents: string[] = [];
      for await (const { path } of files.changes({ turn })) contents.push(await text(await files.read(turn, path)));
      assert.deepEqual(contents, ["one\n", "two\n"]);
      assert.match(await text(await files.diff({ from: `before-${turn}`, paths: [[255]] })), /^diff --git "a\/\\377"[^]*\+two\n$/);
      await assert.rejects(files.read("start", "a+b &c"), { name: "BridgeError", code: "not_found" });
      await session.send({ op: "revert", turn: 0, files: true, keepConversation: true });
      assert.deepEqual(readdirSync(bridge.workspace), []);
    });

    it("gives each request its own response, with nobody iterating", async (t) => {
      const session = await bridge.attach(t);
      const responses = await Promise.all(["get_state", "no_such_command"].map((type) => session.request({ type, id: "same" })));
      assert.deepEqual(responses.map((r) => [r.command, r.success]), [["get_state", true], ["no_such_command", false]]);
    });

    it("answers an operation that brings a key of its own under the key that it is sent with", async (t) => {
      const session = await bridge.attach(t);
      const stored = { op: "command", key: "stale", frame: { type: "get_state" } } as const;
      assert.equal((await session.send(stored, "fresh")).key, "fresh");
    });

    it("runs a key once across writers, and refuses it for another prompt", async (t) => {
      const first = await bridge.attach(t);
      const [accepted, twin] = await Promise.all([first.command(prompt("job one"), "job-1"), first.command(prompt("job one"), "job-1")]);
      assert.equal(twin.seq, accepted.seq);
      await next(first, "turn_ended");
      const second = await bridge.attach(t);
      const again = await second.command(prompt("job one"), "job-1");
      assert.deepEqual([again.duplicate, again.seq, again.fate], [true, accepted.seq, "delivered"]);
      await assert.rejects(second.command(prompt("job two"), "job-1"), { code: "key_reused", key: "job-1" });
      assert.equal(await model.calls("job one"), 1);
    });

    it("sends an operation again when its answer was lost, and Pi gets it once", async (t) => {
      const relay = await startRelay(t, bridge);
      const session = await bridge.attach(t, {}, relay.endpoint);
      relay.deafen();
      const accepted = session.command(prompt("gate lost 2"));
      await model.reached("lost");
      relay.cut();
      relay.mend();
      assert.equal((await accepted).duplicate, true);
      await model.release("lost");
      assert.equal((await next(session, "turn_ended")).reply, words(4));
      assert.equal(await model.calls("gate lost"), 1);
    });

    it("starts the next writer after the cursor acknowledged just before a detach", async (t) => {
      const first = await bridge.attach(t);
      const seen: JournalRecord[] = [];
      await first.command(prompt("ask select"));
      const dialog = await next(first, "dialog_opened", seen);
      first.ack(seen.at(-1)!.cursor);
      await first.detach();

      const second = await bridge.attach(t, { after: undefined });
      assert.equal(second.welcome.state.dialogs?.[0]?.id, dialog.id);
      await assert.rejects(second.answer(dialog.id, { value: "blue" }), { code: "bad_answer" });
      await second.answer(dialog.id, { value: "green" });
      await next(second, "turn_ended", seen);
      assertGapless(seen);
      assert.ok(seen.some((record) => record.kind === "frame" && record.frame.message === 'answer: "green"'));
    });

    it("sends an ack that was made while the link was down", async (t) => {
      const relay = await startRelay(t, bridge);
      const session = await bridge.attach(t, {}, relay.endpoint);
      const seen: JournalRecord[] = [];
      await session.command(prompt("hello"));
      await next(session, "turn_ended", seen);
      relay.cut();
      session.ack(seen.at(-1)!.cursor);
      relay.mend();
      await session.request({ type: "get_state" });
      await session.request({ type: "get_state" });
      assert.equal((await bridge.attach(t, { role: "observer" })).welcome.acked, seen.at(-1)!.cursor);
    });

    it("stops when another writer takes over", async (t) => {
      const old = await bridge.attach(t);
      const current = await bridge.attach(t);
      assert.equal(current.welcome.generation, old.welcome.generation! + 1);
      await assert.rejects(next(old, "sealed"), { code: "fenced" });
      await assert.rejects(old.command(prompt("too late")), { code: "fenced" });
      await assert.rejects(bridge.attach(t, { generation: old.welcome.generation }), { code: "fenced" });
    });

    it("does not win the session back after missing a takeover", async (t) => {
      const relay = await startRelay(t, bridge);
      const zombie = await bridge.attach(t, {}, relay.endpoint);
      relay.cut();
      const held = zombie.command(prompt("from the zombie"), "zombie");
      const current = await bridge.attach(t);
      relay.mend();
      await assert.rejects(held, (error) => error instanceof UnansweredError && error.key === "zombie" && (error.cause as BridgeError).code === "fenced");
      assert.equal((await current.command({ type: "get_state" }, "zombie")).duplicate, undefined);
    });

    it("refuses bad input by name, and goes on", async (t) => {
      const trouble = Promise.withResolvers<Error>();
      const session = await bridge.attach(t, { onTrouble: trouble.resolve });
      for (const key of ["", "k".repeat(257), "\ud800"]) await assert.rejects(session.command(prompt("x"), key), { code: "bad_request" });
      await assert.rejects(session.request({ type: "get_state", id: {} }), { code: "bad_request" });
      await assert.rejects(session.request({ deep: JSON.parse("[".repeat(300) + "]".repeat(300)) }), { code: "too_large" });
      await assert.rejects(session.request(prompt("x".repeat(session.welcome.limits.maxMessageBytes))), { code: "too_large" });
      session.ack("nonsense");
      assert.ok((await trouble.promise) instanceof BridgeError);
      assert.equal((await session.request({ type: "get_state" })).success, true);
      await assert.rejects(bridge.attach(t, { role: "observer", after: "nonsense" }), BridgeError);
    });

    it("gets an answer from behind a replay that nobody takes, up to a limit", async (t) => {
      const session = await bridge.attach(t);
      const start = session.welcome.last;
      for (let i = 0; i < 4; i++) await session.request({ type: "get_state", padding: "x".repeat(1 << 20) });
      const late = await bridge.attach(t, { after: start });
      assert.equal((await late.request({ type: "get_state" })).success, true);
      const tight = await bridge.attach(t, { after: start, maxBacklogBytes: 2 << 20 });
      await assert.rejects(tight.request({ type: "get_state" }), /raise maxBacklogBytes/);
    });

    it("ends the loop when its signal fires", async (t) => {
      const controller = new AbortController();
      const session = await bridge.attach(t, { role: "observer", signal: controller.signal });
      const ended = assert.rejects(next(session, "sealed"), /the records ended/);
      controller.abort();
      await ended;
    });

    it("ends the loop when the session is closed, even if the link was down then", async (t) => {
      const relay = await startRelay(t, bridge);
      const absent = await bridge.attach(t, { role: "observer" }, relay.endpoint);
      relay.cut();
      const session = await bridge.attach(t);
      await session.send({ op: "close" });
      for (const client of [session, absent]) {
        const events = (await Array.fromAsync(client)).map((record) => record.kind === "event" && record.event.type);
        assert.ok(events.includes("lifecycle_changed") && events.includes("pi_exited"), events.join());
        relay.mend();
      }
      const later = await bridge.attach(t);
      await assert.rejects(later.command(prompt("x")), { code: "closed" });
    });
  });

  describe("through failures", { concurrency: false }, () => {
    const bridge = new Bridge(model);
    const quickPings = ["--ping-interval", "500ms"];
    before(() => bridge.run(...quickPings));
    after(() => bridge.stop());

    it("gets every word once from the same Pi when the bridge is killed mid-turn", async (t) => {
      const session = await bridge.attach(t);
      const { generation } = session.welcome;
      const seen: JournalRecord[] = [];
      await session.command(prompt("gate killed 50"));
      await model.reached("killed");
      await bridge.kill();
      const response = session.request({ type: "get_state" });
      await model.release("killed");
      await bridge.run(...quickPings);

      assert.equal((await next(session, "turn_ended", seen)).outcome, "Succeeded");
      assert.equal(streamedText(seen), words(100));
      assertGapless(seen);
      assert.equal((await response).success, true);
      const { state } = session.welcome;
      assert.deepEqual([state.bridge.incarnation, state.pi.process, session.welcome.generation], [2, 1, generation]);
    });

    it("notices a link that has gone silent", async (t) => {
      const relay = await startRelay(t, bridge);
      const troubles: string[] = [];
      const session = await bridge.attach(t, { onTrouble: (error) => troubles.push(error.message) }, relay.endpoint);
      relay.deafen();
      assert.equal((await session.request({ type: "get_state" })).success, true);
      assert.match(troubles[0]!, /stopped answering pings/);
    });

    it("says that a command's fate is unknown when Pi dies with it", async (t) => {
      const session = await bridge.attach(t);
      const response = session.request({ type: "bash", command: "kill -9 $PPID" });
      await assert.rejects(response, (error) => error instanceof NoResponseError && error.fate === "unknown");
    });

    it("reconnects after the bridge says that it is shutting down", async (t) => {
      const session = await bridge.attach(t);
      const seen: JournalRecord[] = [];
      await bridge.kill("SIGTERM");
      await bridge.run();
      await next(session, "bridge_started", seen);
      assertGapless(seen);
    });

    it("names the cause when it can't attach", async () => {
      await assert.rejects(Session.attach(runDir(bridge.scratch), { role: "writer", attachTimeoutMs: 1000 }), /ENOENT.*attach\.sock/);
    });
  });

  describe("over TLS", { concurrency: false }, () => {
    const bridge = new Bridge(model);
    before(() => bridge.serve());
    after(() => bridge.stop());

    const changed = (change: Partial<Address>) => async () => ({ ...(await bridge.endpoint()), ...change }) as Address;

    it("runs a turn with a mounted Secret, and an observer sees the same records", async (t) => {
      const session = await bridge.attach(t, { after: "first" });
      const observer = await bridge.attach(t, { role: "observer", after: "first" }, changed({ token: token("observer") }));
      const [written, observed]: [JournalRecord[], JournalRecord[]] = [[], []];
      await session.command(prompt("over tls"));
      assert.equal((await next(session, "turn_ended", written)).reply, "echo: over tls");
      await next(observer, "turn_ended", observed);
      assert.deepEqual(observed, written);
      await assert.rejects(observer.command(prompt("x")), { code: "forbidden" });
      await assert.rejects(bridge.attach(t, {}, changed({ token: token("observer") })), { code: "forbidden" });
    });

    it("reads snapshots with the observer's token, and with no other", async () => {
      assert.match((await new Files(changed({ token: token("observer") })).snapshot("now")).id, /^[0-9a-f]+$/);
      await assert.rejects(new Files(changed({ token: token("stranger") })).snapshot("now"), { code: "unauthorized" });
    });

    it("trusts the bridge's own certificate in place of a CA", async (t) => {
      const ca = readFileSync(join(bridge.scratch, "credentials/tls.crt"), "utf8");
      const session = await bridge.attach(t, {}, changed({ ca }));
      assert.equal((await session.request({ type: "get_state" })).success, true);
    });

    it("takes the same addresses as the Go client: a URL with the attach path, and a Secret with no CA", async (t) => {
      const { url } = (await bridge.endpoint()) as { url: string };
      await bridge.attach(t, {}, changed({ url: `${url.replace("https", "wss")}/v1/attach` }));
      const dir = join(bridge.scratch, "no-ca");
      cpSync(bridge.secret, dir, { recursive: true, filter: (path) => !path.endsWith("ca.crt") });
      assert.deepEqual(await secretDir(dir)(), { url, token: token("writer"), ca: undefined });
      rmSync(join(dir, "url"));
      await assert.rejects(async () => secretDir(dir)(), /has no Service/);
    });

    it("reads the Secret again until its token is right", async (t) => {
      const troubles: string[] = [];
      writeFileSync(join(bridge.secret, "token"), token("stale"));
      const onTrouble = (error: Error): void => {
        troubles.push((error as BridgeError).code);
        writeFileSync(join(bridge.secret, "token"), `${token("writer")}\n`);
      };
      await bridge.attach(t, { onTrouble });
      assert.deepEqual(troubles, ["unauthorized"]);
    });

    it("sends its token neither to a bridge that the CA does not vouch for, nor in the clear", async (t) => {
      const onTrouble = (error: Error): never => {
        throw error;
      };
      const { url } = (await bridge.endpoint()) as { url: string };
      await assert.rejects(bridge.attach(t, { onTrouble }, changed({ ca: certify(bridge.scratch) })), /certificate/);
      await assert.rejects(bridge.attach(t, { onTrouble }, changed({ url: url.replace("https", "http") })), /must start with https/);
    });
  });
});

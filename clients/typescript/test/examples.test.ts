import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { after, before, describe, it, type TestContext } from "node:test";
import { Bridge, Model, next, printed, program, root, stop, words } from "./rig.ts";

const model = await new Model().start();
after(() => model.stop());

const examples: Record<"typescript" | "go", [string, ...string[]]> = {
  typescript: [process.execPath, join(root, "examples/typescript/daemon.ts")],
  go: [program(join(root, "bin/test/example-daemon"))],
};

describe("a daemon", { concurrency: true, timeout: 180_000 }, () => {
  for (const [language, other] of [["typescript", "go"], ["go", "typescript"]] as const) {
    describe(`the ${language} example`, { concurrency: false }, () => {
      const bridge = new Bridge(model);
      before(() => bridge.serve());
      after(() => bridge.stop());

      function start(t: TestContext, input: string, example = language) {
        const [command, ...args] = examples[example];
        const child = spawn(command, [...args, "--secret", bridge.secret]);
        t.after(() => stop(child, "SIGKILL"));
        child.stdin.write(input);
        return child;
      }
      const outcome = async (child: ReturnType<typeof start>, key: string): Promise<unknown> =>
        JSON.parse(await printed(child, new RegExp(`^{.*"${key}".*}$`, "m")));

      it("is killed mid-turn, and the other example reports the job, which ran once", async (t) => {
        const input = `job-1 gate ${language} 3\n`;
        const first = start(t, input);
        await model.reached(language);
        await stop(first, "SIGKILL");
        await model.release(language);

        const second = start(t, input, other);
        const [result] = await Promise.all([outcome(second, "job-1"), printed(second, /job-1 was sent before: delivered/)]);
        assert.deepEqual(result, { turn: 1, key: "job-1", outcome: "Succeeded", reply: words(6) });
        assert.equal(await model.calls(`gate ${language}`), 1);
        await stop(second, "SIGTERM");
        assert.equal(second.exitCode, 0);
      });

      it("starts after the outcome that it stored, cancels a dialog, and stops when fenced", async (t) => {
        const daemon = start(t, "job-2 ask confirm\n");
        assert.deepEqual(await outcome(daemon, "job-."), { turn: 2, key: "job-2", outcome: "Succeeded", reply: "echo: ask confirm" });
        await Promise.all([printed(daemon, /fenced/), once(daemon, "exit"), bridge.attach(t)]);
        assert.equal(daemon.exitCode, 1);
      });

      it("ends without a fault when the session is closed", async (t) => {
        const observer = await bridge.attach(t, { role: "observer" });
        const daemon = start(t, "");
        while (!(await next(observer, "writer_attached")).client?.startsWith("example"));
        await Promise.all([once(daemon, "exit"), bridge.post("/v1/close")]);
        assert.equal(daemon.exitCode, 0);
      });
    });
  }
});

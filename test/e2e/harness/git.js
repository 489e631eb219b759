// Puts git's own services on HTTP, as git-http-backend does, which the Pi image lacks.
const { spawn } = require("node:child_process");
const login = "Basic " + btoa(process.env.LOGIN);

require("node:http").createServer((request, response) => {
  const [, repository, advertise, service] = request.url.match(/^\/(\w+)\/(info\/refs\?service=)?(git-(?:upload|receive)-pack)$/) ?? [];
  if (!service) return response.writeHead(404).end();
  if (repository === "private" && request.headers.authorization !== login) {
    return response.writeHead(401, { "WWW-Authenticate": 'Basic realm="git"' }).end();
  }
  response.setHeader("Content-Type", `application/x-${service}-${advertise ? "advertisement" : "result"}`);
  if (advertise) {
    const heading = `# service=${service}\n`;
    response.write((heading.length + 4).toString(16).padStart(4, "0") + heading + "0000");
  }
  const git = spawn("git", [service.replace("git-", ""), "--stateless-rpc", ...(advertise ? ["--advertise-refs"] : []), `/tmp/www/${repository}`], {
    env: { ...process.env, GIT_PROTOCOL: request.headers["git-protocol"] ?? "" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  request.pipe(git.stdin).on("error", () => {});
  git.stdout.pipe(response);
}).listen(8080);

// Pi's RpcClient hands its cliPath to node. This script becomes pi-attach, in the same process, so that
// signals and exit statuses need no forwarding. `pi-attach launcher` prints it with the path filled in.
const program: string = "PI_ATTACH_PATH";

if (!process.execve) throw new Error("the launcher needs Node.js 22.19 or later, as Pi does");
process.execve(program, [program, ...process.argv.slice(2)], process.env);

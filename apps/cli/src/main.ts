import { runCli } from './run-cli';

const exitCode = await runCli(process.argv.slice(2), process);
// A command may have stopped waiting for work that is still open, such as a read of stdin.
process.exit(exitCode);

import { runCli } from './run-cli';

// A command may have stopped waiting for work that is still open, such as a read of stdin.
void runCli(process.argv.slice(2), process).then((exitCode) => process.exit(exitCode));

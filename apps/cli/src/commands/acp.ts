import { Readable, Writable } from 'node:stream';
import { ndJsonStream } from '@agentclientprotocol/sdk';
import { LIMITS } from '@coppice/protocol';
import { serveEditor } from '../acp/serve-editor';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import type { ChatFlags } from '../program/chat-flags';

export async function run(cli: Cli, _args: string[], flags: ChatFlags): Promise<Report> {
  if (cli.format !== 'text') throw new UsageError("`acp` takes no --json: its stdout is the protocol's.");
  if (process.stdin.isTTY) cli.screen.note('This waits for an editor to speak on stdin. Ctrl+C ends it.');
  const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  const stream = ndJsonStream(Writable.toWeb(process.stdout), input, {
    maxMessageBytes: LIMITS.rpcMessageBytes,
  });
  await serveEditor(cli, flags, stream);
  return { json: {} };
}

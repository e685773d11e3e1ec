import { type MessagePort, parentPort } from 'node:worker_threads';
import { describeError, required } from '@coppice/protocol/problem';
import type { PGlite } from '@electric-sql/pglite';
import { DurableFs } from './durable-fs';
import { Maintenance } from './maintenance';
import { MessageCutter } from './message-cutter';
import type { Report, Request } from './messages';
import { startPglite } from './start-pglite';

const SYNC = Uint8Array.of('S'.charCodeAt(0), 0, 0, 0, 4);
/** After a Sync or a simple query, the client has no statement half done. */
const ENDS_EXCHANGE = new Set(['S', 'Q']);

const parent = required(parentPort, 'the parent thread');
const report = (message: Report): void => parent.postMessage(message);

function die(reason: string): never {
  report({ kind: 'fatal', reason });
  // In a worker this ends only the thread, and no catch in PGlite can stop it.
  process.exit(1);
}

let pglite: PGlite;
let maintenance: Maintenance;

let lastStep = Promise.resolve();
function inTurn(step: () => Promise<void>): void {
  lastStep = lastStep.then(step).catch((error: unknown) => die(describeError(error)));
}

async function execute(messages: Uint8Array): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array[] = [];
  await pglite.execProtocolRawStream(messages, {
    syncToFs: false,
    onRawData: (piece) => pieces.push(piece.slice()),
  });
  // A buffer of its own, unlike Buffer.concat's, can be handed to the other thread.
  const reply = new Uint8Array(pieces.reduce((bytes, piece) => bytes + piece.length, 0));
  pieces.reduce((offset, piece) => (reply.set(piece, offset), offset + piece.length), 0);
  return reply;
}

/** All connections share Postgres's one session, so each must find it as new. */
async function resetSession(): Promise<void> {
  // A Sync would commit what the last client left half done, unless it is made part of a transaction first.
  await execute(Buffer.concat([Buffer.from('Q\0\0\0\x0abegin\0', 'latin1'), SYNC]));
  await pglite.exec('rollback');
  await pglite.exec('discard all');
}

let current: MessagePort | undefined;

function accept(port: MessagePort): void {
  if (current) inTurn(resetSession);
  current?.close();
  current = port;
  const answer = async (messages: Uint8Array): Promise<void> => {
    const reply = await execute(messages);
    if (reply.length > 0) port.postMessage(reply, [reply.buffer]);
  };

  const cutter = new MessageCutter();
  port.once('message', (startupPacket: Uint8Array) => {
    inTurn(() => answer(startupPacket));
    port.on('message', (chunk: Uint8Array) => {
      const messages = cutter.push(chunk);
      if (!messages || port !== current) return;
      inTurn(async () => {
        await answer(messages.bytes);
        if (maintenance.isDue && ENDS_EXCHANGE.has(messages.lastType) && !pglite.isInTransaction()) {
          await maintenance.run();
        }
      });
    });
  });
}

async function open(dataDir: string): Promise<void> {
  const fs = new DurableFs(dataDir);
  pglite = await startPglite(fs, die);
  maintenance = new Maintenance(pglite, fs);
  report({ kind: 'ready' });
}

async function close(): Promise<void> {
  await pglite.close();
  report({ kind: 'closed' });
  process.exit(0);
}

parent.on('message', (request: Request) => {
  if (request.kind === 'connect') accept(request.port);
  else inTurn(request.kind === 'open' ? () => open(request.dataDir) : close);
});

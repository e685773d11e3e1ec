import { on } from 'node:events';
import { CoppiceError, ProblemCode, statusOf, toProblem } from '@coppice/protocol';
import { type Route, setProblemTrailer } from '@coppice/runtime';
import { type CallContext, Metadata, Status } from 'nice-grpc';
import type { WebSocket } from 'ws';

// One call a socket, in the `grpc-websockets` protocol. The client sends its headers, then each request behind a
// 0, then a 1. It gets gRPC-Web's frames: the header, the responses, and the trailer.
const END_OF_REQUESTS = 1;
const MESSAGE_FRAME = 0;
const METADATA_FRAME = 0x80;
const FRAME_HEAD_BYTES = 5;
const READ_AHEAD_MESSAGES = 8;

export function newContext(signal: AbortSignal): CallContext {
  const [metadata, header, trailer] = [Metadata(), Metadata(), Metadata()];
  return { metadata, header, trailer, signal, peer: 'dashboard', sendHeader: () => undefined };
}

/** Resolves when the call has ended, however it did. */
export async function serveCall(socket: WebSocket, route: Route, context: CallContext): Promise<void> {
  const { signal, trailer } = context;
  const messages = on(socket, 'message', { signal, highWaterMark: READ_AHEAD_MESSAGES });
  let status = Status.OK;
  socket.send(frame(METADATA_FRAME, Buffer.from('content-type: application/grpc-web+proto\r\n')));
  try {
    for await (const response of route(requestsIn(messages as AsyncIterable<[Buffer]>), context))
      await sendInTurn(socket, frame(MESSAGE_FRAME, response));
    // A stream that was cut short must not look complete.
    signal.throwIfAborted();
  } catch (error) {
    status = statusOf(toProblem(error).code);
    setProblemTrailer(context, error);
  }
  const fields = [...trailer].map(
    ([key, [value = '']]) => `${key}: ${Buffer.from(value).toString('base64')}\r\n`,
  );
  socket.send(frame(METADATA_FRAME, Buffer.from(`grpc-status: ${status}\r\n${fields.join('')}`)));
  // Requests that nobody read would stand in the way of the client's answer to the close.
  await messages.return?.();
  socket.resume();
  socket.close();
}

async function* requestsIn(messages: AsyncIterable<[Buffer]>): AsyncGenerator<Uint8Array> {
  let hasHeaders = false;
  for await (const [message] of messages) {
    if (!hasHeaders) hasHeaders = true;
    else if (message[0] === END_OF_REQUESTS) return;
    else yield payloadOf(message.subarray(1));
  }
}

function payloadOf(bytes: Buffer): Buffer {
  const payload = bytes.subarray(FRAME_HEAD_BYTES);
  const isWhole = bytes.length >= FRAME_HEAD_BYTES && bytes.readUInt32BE(1) === payload.length;
  if (isWhole && bytes[0] === MESSAGE_FRAME) return payload;
  const problem = 'Each WebSocket message must hold one whole request, uncompressed.';
  throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, problem);
}

function frame(kind: number, payload: Uint8Array): Buffer {
  const head = Buffer.alloc(FRAME_HEAD_BYTES, kind);
  head.writeUInt32BE(payload.length, 1);
  return Buffer.concat([head, payload]);
}

/** Waits until it has left, so that a stalled browser holds the handler back and can't grow our memory. */
function sendInTurn(socket: WebSocket, bytes: Buffer): Promise<void> {
  return new Promise((resolve, reject) => socket.send(bytes, (error) => (error ? reject(error) : resolve())));
}

import { Duplex } from 'node:stream';
import type { MessagePort } from 'node:worker_threads';
import type { Engine } from './engine';

const CANCEL_REQUEST_CODE = 80877102;
const TERMINATE = Buffer.from('X\0\0\0\x04', 'latin1');

/** Makes postgres.js's sockets. Each leads to the engine's thread, and only one can be in use at a time. */
export function socketsTo(engine: Engine): () => Duplex {
  let connected: Duplex | undefined;
  let failure: Error | undefined;
  void engine.ended.then((cause) => {
    failure = cause;
    connected?.destroy(cause);
  });

  return () => {
    if (failure) throw failure;
    let port: MessagePort | undefined;
    const socket: Duplex = new Duplex({
      read: () => undefined,
      write(chunk: Buffer, _encoding, done) {
        // A running statement can't be interrupted, and a server answers no cancel request anyway.
        if (!port && chunk.readUInt32BE(4) === CANCEL_REQUEST_CODE) return done();
        if (!port && connected?.writable)
          return done(new Error('The embedded database has only one connection.'));
        if (!port) {
          connected = socket;
          port = engine.connect().on('message', (reply: Uint8Array) => {
            socket.push(Buffer.from(reply.buffer, reply.byteOffset, reply.length));
          });
        }
        if (!chunk.equals(TERMINATE)) {
          // Posting a view would copy all of the buffer behind it.
          const copy = new Uint8Array(chunk);
          port.postMessage(copy, [copy.buffer]);
        }
        done();
      },
      final(done) {
        done();
        socket.destroy();
      },
      destroy(error, done) {
        port?.close();
        done(error);
      },
    });
    return socket;
  };
}

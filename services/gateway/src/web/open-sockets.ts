import { CoppiceError, hasProblem, ProblemCode } from '@coppice/protocol';
import type { WebSocket } from 'ws';

const CHECK_INTERVAL_MS = 30_000;

interface OpenSocket {
  readonly call: AbortController;
  readonly checkSignIn: () => Promise<unknown>;
  isAlive: boolean;
}

/** Ends the calls of browsers that have gone silent, or whose sign-in has ended. */
export class OpenSockets {
  readonly #sockets = new Map<WebSocket, OpenSocket>();
  readonly #timer = setInterval(() => (this.#ping(), this.checkSignIns()), CHECK_INTERVAL_MS).unref();

  /** Returns the signal for the socket's call. */
  add(socket: WebSocket, checkSignIn: OpenSocket['checkSignIn']): AbortSignal {
    const open = { call: new AbortController(), checkSignIn, isAlive: true };
    this.#sockets.set(socket, open);
    for (const sign of ['pong', 'message']) socket.on(sign, () => (open.isAlive = true));
    socket.on('error', (error) =>
      open.call.abort(new CoppiceError(ProblemCode.INVALID_ARGUMENT, error.message)),
    );
    socket.on('close', () => {
      this.#sockets.delete(socket);
      open.call.abort();
    });
    return open.call.signal;
  }

  checkSignIns(): void {
    for (const { call, checkSignIn } of this.#sockets.values())
      checkSignIn().catch(
        (error: unknown) => hasProblem(error, ProblemCode.UNAUTHENTICATED) && call.abort(error),
      );
  }

  /** Their clients try again, as after any outage. */
  close(): void {
    clearInterval(this.#timer);
    for (const socket of this.#sockets.keys()) socket.terminate();
  }

  #ping(): void {
    for (const [socket, open] of this.#sockets) {
      if (open.isAlive) socket.ping();
      else socket.terminate();
      open.isAlive = false;
    }
  }
}

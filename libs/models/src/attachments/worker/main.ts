import { parentPort } from 'node:worker_threads';
import { fitImage } from './fit-image';

parentPort?.on('message', ({ buffer, byteOffset, length }: Uint8Array) => {
  void fitImage(Buffer.from(buffer, byteOffset, length)).then((loaded) => parentPort?.postMessage(loaded));
});

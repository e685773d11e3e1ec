import { StringDecoder } from 'node:string_decoder';

const MAX_LIVE_BYTES = 1024 * 1024;

/** Passes output on to people who watch, up to a size: a flood would otherwise swamp the bus and every client. */
export function liveOutput(onOutput: (text: string) => void): (chunk: Buffer) => void {
  const decoder = new StringDecoder();
  let sentBytes = 0;
  return (chunk) => {
    if (sentBytes > MAX_LIVE_BYTES) return;
    sentBytes += chunk.length;
    const text = decoder.write(chunk);
    if (text !== '') onOutput(text);
    if (sentBytes > MAX_LIVE_BYTES) onOutput("\n[Further output isn't shown live.]\n");
  };
}

import { setFlagsFromString } from 'node:v8';

export function setWasmFlags(): void {
  // The code stays as V8's quick compiler makes it. On Node 24 the optimizing one takes 600 MB and over a second at
  // each start for a single function of Postgres, and its hottest loops then gain only a fifth.
  setFlagsFromString('--no-wasm-dynamic-tiering');
  setFlagsFromString('--no-wasm-tier-up');
  // A function is checked when it is first called. Most of Postgres's never are.
  setFlagsFromString('--wasm-lazy-validation');
}

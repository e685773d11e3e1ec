// The build replaces this module with its values.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const path = createRequire(import.meta.url).resolve('@cwasm/jpeg-turbo/jpeg-turbo.wasm');
export const JPEG_TURBO_BASE64 = readFileSync(path, 'base64');

// npm run build: brings dist/ up to date.
import { ensureBuilt } from './steps/ensure-built.mjs';

await ensureBuilt();

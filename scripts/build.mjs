// npm run build, and npm's `prepare`: brings dist/ up to date.
import { ensureBuilt } from './steps/ensure-built.mjs';
import { refuseDoomedLink } from './steps/refuse-doomed-link.mjs';

refuseDoomedLink();
await ensureBuilt();

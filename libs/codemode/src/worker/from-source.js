// Tests run the sources unbundled, and a worker thread is beyond the reach of their TypeScript loader.
import { register } from 'tsx/esm/api';

register();
await import('./main.ts');

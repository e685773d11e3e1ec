// For code that runs unbundled: a worker thread is beyond the reach of its process's TypeScript loader.
import { register } from 'tsx/esm/api';

register();
await import('./main.ts');

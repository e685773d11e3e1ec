// V8 takes cached code only under the flags that it was compiled with, so they are all set before the rest is loaded.
import { prepareThread } from '@coppice/embedded-postgres/thread';
import { limitHeapGrowth } from './heap';

limitHeapGrowth(process.argv.slice(2));
// Starting the database's thread sets the flags for WebAssembly. It opens no database before the home is locked.
if (process.argv[2] === 'serve' && process.argv.includes('embedded')) prepareThread();
void import('./main');

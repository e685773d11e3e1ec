// V8 takes cached code only under the flags that it was compiled with, so they are all set before the rest is loaded.
import { prepareThread } from '@coppice/embedded-postgres/thread';
import { keepHeapSmall } from './heap';

keepHeapSmall(process.argv.slice(2));
// This sets flags too.
if (process.argv[2] === 'serve' && process.argv.includes('embedded')) prepareThread();
void import('./main');

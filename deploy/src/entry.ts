// V8 takes cached code only under the flags that it was compiled with, so they are all set before the rest is loaded.
import { setWasmFlags } from '@coppice/embedded-postgres/wasm-flags';
import { keepHeapSmall } from './heap';

keepHeapSmall();
if (process.argv.includes('embedded', 2)) setWasmFlags();
void import('./main');

// The thread that one script runs in. The library loads QuickJS first, so the id is told before the script starts.
import '@earendil-works/pi-codemode/worker';
import { tellThreadId } from './thread-id';

tellThreadId();

// Loads what the first request to any provider would, for a process that has time to spare before it.
import '@coppice/runtime/fetch-through';
import './exchange';

// Node loads its own fetch when one of its classes is first used, and every SDK uses them.
new Headers();

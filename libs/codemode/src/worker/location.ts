/** The build replaces this module with one that names the worker's bundle. */
export const WORKER_URL = new URL('./from-source.js', import.meta.url);

/** The name of each worker thread's bundle, by the folder that has its `main.ts` and `location.ts`. */
export const WORKER_NAMES = {
  'libs/embedded-postgres/src/worker': 'pglite-worker',
  'libs/models/src/attachments/worker': 'image-worker',
  'libs/codemode/src/worker': 'script-worker',
  'libs/workspace/src/web/worker': 'page-worker',
  'libs/models/src/apis/aws-worker': 'aws-worker',
};

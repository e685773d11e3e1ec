export { sessionDirectory } from '@coppice/client';

export { readFolder } from './read-folder';
export { StagedFolder } from './staged-folder';

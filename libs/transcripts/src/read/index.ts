export * from './find-transcripts';
export * from './import-transcript';
export type { TranscriptFormat } from './reader';
export * from './transcript';
export * from './warnings';

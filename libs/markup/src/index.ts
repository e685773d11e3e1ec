export * from './code';
export * from './diff';
export { html, type Html, showControls } from './html';
export * from './markdown';

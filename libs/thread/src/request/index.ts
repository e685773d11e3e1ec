export * from './build-messages';
export { keptBytes } from './fit-message';
export * from './model-text';
export * from './reply-text';
export * from './request-message';

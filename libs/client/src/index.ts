export * from './attachments';
export * from './connect';
export * from './follow-input';
export * from './link';
export * from './paging';
export { draftKey } from './unseen-text';
export * from './watch-session';

export * from './attachments';
export * from './connect';
export * from './follow-input';
export * from './link';
export * from './live/live-session';
export type { LiveDraft, SessionView } from './live/session-view';
export * from './paging';
export { draftKey } from './unseen-text';
export * from './watch-session';

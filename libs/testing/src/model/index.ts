export * from './fake-model';
export * from './fake-chatgpt';
export { type FakeFailure, type FakeReply, type FakeToolCall, type Scripted } from './fake-reply';
export type { FakeMessage, FakeRequest } from './fake-request';
export type { HeldReply, Responder } from './script';

export * from './fake-model';
export * from './fake-chatgpt';
export type { FakeToolCall, Scripted } from './fake-reply';
export type { FakeMessage, FakeRequest } from './fake-request';
export type { Responder } from './script';

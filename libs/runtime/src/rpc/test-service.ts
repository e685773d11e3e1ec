import { EventBatch, RunOwed } from '@coppice/protocol';
import type { ServiceImplementation } from 'nice-grpc';
import { bind, type Binding } from './connection';

const messages = { requestType: RunOwed, responseType: EventBatch, options: {} };

/** For tests: a service with a method of each kind. */
export const TestDefinition = {
  name: 'Test',
  fullName: 'coppice.test.Test',
  methods: {
    unary: { ...messages, name: 'Unary', requestStream: false, responseStream: false },
    download: { ...messages, name: 'Download', requestStream: false, responseStream: true },
    upload: { ...messages, name: 'Upload', requestStream: true, responseStream: false },
    converse: { ...messages, name: 'Converse', requestStream: true, responseStream: true },
  },
} as const;

type Implementation = ServiceImplementation<typeof TestDefinition>;

/** Unless overridden, each method sends the run ids that it gets back as execution ids. */
export function bindTestService(overrides: Partial<Implementation> = {}): Binding {
  return bind(TestDefinition, {
    unary: async ({ runId }) => ({ executionId: runId }),
    async *download({ runId }) {
      for (const executionId of runId) yield { executionId };
    },
    async upload(requests) {
      let executionId = '';
      for await (const { runId } of requests) executionId += runId;
      return { executionId };
    },
    async *converse(requests) {
      for await (const { runId } of requests) yield { executionId: runId };
    },
    ...overrides,
  });
}

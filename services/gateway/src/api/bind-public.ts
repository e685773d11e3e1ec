import type { Binding } from '@coppice/runtime';
import type { CallContext, ServiceImplementation, TsProtoServiceDefinition } from 'nice-grpc';
import type { Call } from '../gateway';
import { checkCommonFields, requireIds } from '../validation/common-fields';

/** The ids that a method makes itself if the caller leaves them out. */
const OPTIONAL_IDS: Readonly<Record<string, readonly string[]>> = {
  createSession: ['sessionId'],
  submitInput: ['sessionId', 'submissionId'],
  continueSession: ['runId'],
};

/** A service's implementation, where each method takes the authenticated call in place of gRPC's context. */
export type PublicService<Definition extends TsProtoServiceDefinition> = {
  [Key in keyof ServiceImplementation<Definition>]: ServiceImplementation<Definition>[Key] extends (
    request: infer Request,
    context: CallContext,
  ) => infer Response
    ? (call: Call, request: Request) => Response
    : never;
};

export interface PublicApi {
  readonly definition: TsProtoServiceDefinition;
  readonly methods: object;
}

export function publicApi<Definition extends TsProtoServiceDefinition>(
  definition: Definition,
  methods: PublicService<Definition>,
): PublicApi {
  return { definition, methods };
}

/** Puts the checks that every call needs in front of each method, so that a new one can't forget them. */
export function bindPublic(
  { definition, methods }: PublicApi,
  callOf: (context: CallContext) => Call,
): Binding {
  const handlers = Object.entries(methods as Record<string, (call: Call, request: object) => unknown>).map(
    ([key, method]) => {
      const handler = (request: object, context: CallContext): unknown => {
        if (definition.methods[key]?.requestStream) return method(callOf(context), request);
        requireIds(request, OPTIONAL_IDS[key] ?? []);
        return method(callOf(context), checkCommonFields(request));
      };
      return [key, handler] as const;
    },
  );
  return { definition, implementation: Object.fromEntries(handlers) };
}

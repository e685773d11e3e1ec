import { required } from '@coppice/protocol';
import type {
  CallContext,
  CompatServiceDefinition,
  ServiceDefinition,
  TsProtoServiceDefinition,
} from 'nice-grpc';
import type { Binding } from './connection';

interface MessageType {
  fromPartial?(message: unknown): unknown;
  encode(message: unknown): { finish(): Uint8Array };
  decode(bytes: Uint8Array): unknown;
}

export interface Method {
  /** Its name in a client or an implementation. */
  readonly key: string;
  /** `/package.Service/Method` */
  readonly path: string;
  readonly requestStream: boolean;
  readonly responseStream: boolean;
  readonly requestType?: MessageType;
  readonly responseType?: MessageType;
}

/** A method with its message types erased. `request` is a message, or an AsyncIterable of them. */
export type Handler<Response> = (request: unknown, context: CallContext) => Response;
export type SingleHandler = Handler<Promise<unknown>>;
export type StreamHandler = Handler<AsyncIterable<unknown>>;

/** Each run has clients of its own, which share these. */
const methodsByService = new WeakMap<CompatServiceDefinition, readonly Method[]>();

export function methodsOf(definition: CompatServiceDefinition): readonly Method[] {
  const methods = methodsByService.get(definition) ?? readMethods(definition);
  methodsByService.set(definition, methods);
  return methods;
}

/** Reads ts-proto's definitions, and the plain ones that reflection comes with. */
function readMethods(definition: CompatServiceDefinition): Method[] {
  if (typeof definition.fullName !== 'string') {
    return Object.entries(definition as ServiceDefinition).map(([key, method]) => ({ key, ...method }));
  }
  const { fullName, methods } = definition as TsProtoServiceDefinition;
  return Object.entries(methods).map(([key, method]) => ({
    key,
    path: `/${fullName}/${method.name}`,
    ...method,
  }));
}

/** A message may leave out the fields that have their defaults. */
export function encodeAs(messageType: MessageType | undefined, message: unknown): Uint8Array {
  const type = required(messageType, "the message's type");
  return type.encode(type.fromPartial?.(message) ?? message).finish();
}

export function handlerOf<Response>({ implementation }: Binding, method: Method): Handler<Response> {
  const handler = (implementation as Record<string, Handler<Response> | undefined>)[method.key];
  if (!handler) throw new Error(`${method.path} has no implementation`);
  return handler.bind(implementation);
}

/** Builds a client or an implementation: an object with a function for each method. */
export function mapMethods(definition: CompatServiceDefinition, build: (method: Method) => unknown): object {
  return Object.fromEntries(methodsOf(definition).map((method) => [method.key, build(method)]));
}

import { required } from '@coppice/protocol';
import type { TsProtoServiceDefinition } from 'nice-grpc';

type ResponseType = TsProtoServiceDefinition['methods'][string]['responseType'];

class Undecoded {
  constructor(readonly bytes: Uint8Array) {}
}

/**
 * A service whose named methods leave a response as the bytes that it came in. It is for both sides of a process that
 * passes those responses on unread: whatever their type says, they may have no fields.
 */
export function relaying<Definition extends TsProtoServiceDefinition>(
  definition: Definition,
  keys: readonly (keyof Definition['methods'] & string)[],
): Definition {
  const methods = { ...definition.methods };
  for (const key of keys) {
    const method = required(methods[key], key);
    methods[key] = { ...method, responseType: keepingBytes(method.responseType) };
  }
  return { ...definition, methods };
}

/** A response from within the process was never bytes, and is encoded as usual. */
function keepingBytes(type: ResponseType): ResponseType {
  return {
    decode: (bytes: Uint8Array) => new Undecoded(bytes),
    fromPartial: (message: unknown): unknown =>
      message instanceof Undecoded ? message : (type.fromPartial?.(message) ?? message),
    encode: (message: unknown) =>
      message instanceof Undecoded ? { finish: () => message.bytes } : type.encode(message),
  };
}

import type { Client, CompatServiceDefinition, ServiceImplementation } from 'nice-grpc';

/** An implementation, with the generated definition that it implements. */
export interface Binding {
  readonly definition: CompatServiceDefinition;
  readonly implementation: object;
}

export function bind<Definition extends CompatServiceDefinition>(
  definition: Definition,
  implementation: ServiceImplementation<Definition>,
): Binding {
  return { definition, implementation };
}

export interface Deadline {
  /**
   * How long the whole call may take before it is cancelled and fails as UNAVAILABLE, its outcome unknown.
   * A remote call with one request and one response gets 30 s, and any other no limit. Pass `Infinity` for
   * a call that is slow by nature, such as database maintenance.
   */
  timeoutMs?: number;
}

/** The way to another service. Over gRPC or in process, a CoppiceError thrown there is thrown here. */
export interface Connection {
  /** A call whose signal aborts rejects at once, with the signal's reason. Metadata goes only to the other side. */
  client<Definition extends CompatServiceDefinition>(definition: Definition): Client<Definition, Deadline>;
  /** Rejects, with the reason, while the other side can't be reached. */
  check(): Promise<void>;
  close(): void;
}

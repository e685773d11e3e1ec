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

/** The way to another service. Over gRPC or in process, a CoppiceError thrown there is thrown here. */
export interface Connection {
  client<Definition extends CompatServiceDefinition>(definition: Definition): Client<Definition>;
  /** Rejects, with the reason, while the other side can't be reached. */
  check(): Promise<void>;
  close(): void;
}

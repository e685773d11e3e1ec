import { descriptorBase64 } from '@coppice/protocol/descriptor';
import { bind, type Binding } from '@coppice/runtime';
import { ServerReflection, ServerReflectionService } from 'nice-grpc-server-reflection';

export function reflectionBinding(serviceNames: readonly string[]): Binding {
  const descriptor = new Uint8Array(Buffer.from(descriptorBase64, 'base64'));
  return bind(
    ServerReflectionService,
    ServerReflection(descriptor, [...serviceNames, 'grpc.health.v1.Health']),
  );
}

import { descriptorBase64 } from '@coppice/protocol/descriptor';
import { bind, type Binding } from '@coppice/runtime';
import { ServerReflection, ServerReflectionService } from 'nice-grpc-server-reflection';

/** The two have the same messages. Some clients, such as Python's, know only the older name. */
const VERSIONS = ['v1', 'v1alpha'];

export function reflectionBindings(serviceNames: readonly string[]): Binding[] {
  const descriptor = new Uint8Array(Buffer.from(descriptorBase64, 'base64'));
  const reflection = ServerReflection(descriptor, [...serviceNames, 'grpc.health.v1.Health']);
  return VERSIONS.map((version) => {
    const path = `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
    const serverReflectionInfo = { ...ServerReflectionService.serverReflectionInfo, path, options: {} };
    return bind({ serverReflectionInfo }, reflection);
  });
}

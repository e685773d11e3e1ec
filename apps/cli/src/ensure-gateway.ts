import { ensureGateway, type GatewayEndpoint } from '@coppice/client/launch';
import type { Cli } from './cli';
import { styled } from './screen/screen';

/** Finds the gateway, starting the embedded one if need be. It loads none of the code that connects to it. */
export function ensureGatewayFor(
  { home, env, profile, screen }: Cli,
  onProgress = (text: string): void => screen.note(styled('dim', text)),
): Promise<GatewayEndpoint> {
  return ensureGateway({ home, env, profile, onProgress });
}

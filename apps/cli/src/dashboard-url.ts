import type { GatewayEndpoint } from '@coppice/client/launch';

/** A gateway that listens on every address calls itself `localhost`. From elsewhere it is where gRPC found it. */
export function dashboardUrlFromHere(reported: string, { address }: GatewayEndpoint): URL {
  const url = new URL(reported);
  if (url.hostname === 'localhost' && !address.startsWith('unix:'))
    url.hostname = address.replace(/:\d+$/, '');
  return url;
}

import { X509Certificate } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP, isIPv6 } from 'node:net';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { TlsIdentity } from '@coppice/runtime';

export interface WebListener {
  readonly host: string;
  /** Not 0: the dashboard's URL is made of it. */
  readonly port: number;
  readonly tls?: TlsIdentity;
  /** Where browsers reach it, if that is by another name or through a proxy. */
  readonly publicUrl?: string;
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/;
const EVERYWHERE = /^(0\.0\.0\.0|::)$/;

export function dashboardUrlOf({ host, port, tls, publicUrl }: WebListener): string {
  const name = EVERYWHERE.test(host) ? 'localhost' : isIPv6(host) ? `[${host}]` : host;
  return new URL(publicUrl ?? `${tls ? 'https' : 'http'}://${name}:${port}`).origin;
}

/** The names that the dashboard goes by. Any site can point a name of its own at this address, so others are refused. */
export class Site {
  readonly #listener: WebListener;
  readonly #url: URL;
  readonly #certificate: X509Certificate | undefined;

  constructor(listener: WebListener) {
    this.#listener = listener;
    this.#url = new URL(dashboardUrlOf(listener));
    this.#certificate = listener.tls && new X509Certificate(listener.tls.cert);
  }

  /** The origin that a request was made to. Throws if that isn't ours, or if another site's page made it. */
  check({ host = '', origin }: IncomingHttpHeaders, needsOrigin: boolean): URL {
    const target = this.#targetOf(host);
    if (!target) {
      const message = `The dashboard is at ${this.#url.origin}. To reach it by this name, set gateway.dashboardUrl in config.yml.`;
      throw new CoppiceError(ProblemCode.FORBIDDEN, message);
    }
    // A proxy may pass a request on under the address that it calls.
    if (origin === this.#url.origin) return this.#url;
    if (origin === target.origin || (origin === undefined && !needsOrigin)) return target;
    const message = "Only the dashboard's own pages may call it. Behind a proxy, set gateway.dashboardUrl.";
    throw new CoppiceError(ProblemCode.FORBIDDEN, message);
  }

  #targetOf(host: string): URL | undefined {
    if (host.toLowerCase() === this.#url.host) return this.#url;
    const url = URL.parse(`${this.#certificate ? 'https' : 'http'}://${host}`);
    if (!url || /[^\w.:[\]-]/.test(host)) return undefined;
    const name = url.hostname.replace(/^\[|\]$/g, '');
    const isOurs =
      LOOPBACK.test(name) ||
      name === this.#listener.host.toLowerCase() ||
      (isIP(name) ? EVERYWHERE.test(this.#listener.host) : this.#certificate?.checkHost(name));
    return isOurs ? url : undefined;
  }
}

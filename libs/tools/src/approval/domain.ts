// The patterns of rules for where a sandboxed command may connect.

/** Where a connection goes. */
export interface Destination {
  /** In lowercase ASCII, or an address in its shortest form, without brackets. */
  readonly host: string;
  readonly port: number;
}

export interface DomainPattern {
  /** A host, `*.name` for all below a name, or `*`. */
  readonly host: string;
  /** Undefined for any. */
  readonly port: number | undefined;
}

export const DOMAIN_RULE =
  'a domain or an address, such as example.com, *.example.com or localhost:5432, with no https:// or path';

/** One install needs all the domains of its registry, so one answer covers them. */
const REGISTRIES = [
  ['registry.npmjs.org', 'registry.yarnpkg.com'],
  ['pypi.org', 'files.pythonhosted.org'],
  ['index.crates.io', 'static.crates.io'],
  ['proxy.golang.org', 'sum.golang.org'],
  ['rubygems.org', 'index.rubygems.org'],
  ['repo.maven.apache.org', 'repo1.maven.org'],
];

/** Undefined if the text is no pattern. */
export function parseDomain(text: string): DomainPattern | undefined {
  const [, wildcard = '', name = '', digits] =
    /^(\*\.)?(\*|\[[\da-f:.]+\]|[^\s*:/\\?#@[\]%]+)(?::(\d{1,5}))?$/i.exec(text) ?? [];
  const port = digits === undefined ? undefined : Number(digits);
  if (port === 0 || (port ?? 0) > 65_535) return undefined;
  if (name === '*') return wildcard ? undefined : { host: name, port };
  // The URL parser gives one spelling for each host: of `0x7f.1`, and of a name with an umlaut.
  if (!URL.canParse(`http://${name}`)) return undefined;
  const host = new URL(`http://${name}`).hostname.replace(/^\[|\]$|\.$/g, '');
  return /^[\w.:-]{1,253}$/.test(host) ? { host: wildcard + host, port } : undefined;
}

export function coversDestination(pattern: DomainPattern, { host, port }: Destination): boolean {
  const coversHost = pattern.host.startsWith('*')
    ? host.endsWith(pattern.host.slice(1))
    : host === pattern.host;
  return coversHost && (pattern.port ?? port) === port;
}

/** As a person reads it and a rule has it. The web's two ports go without saying. */
export function destinationText({ host, port }: Destination): string {
  const name = host.includes(':') ? `[${host}]` : host;
  return port === 80 || port === 443 ? name : `${name}:${port}`;
}

/** The domains that an approval of this destination allows. */
export function proposeDomains(destination: Destination): string[] {
  const text = destinationText(destination);
  return [
    text,
    ...(REGISTRIES.find((domains) => domains.includes(text)) ?? []).filter((other) => other !== text),
  ];
}

// Hosts and whom they serve. The store and a personal host refuse in the same words.
import {
  ApprovalMode,
  type Caller,
  CoppiceError,
  DEFAULT_HOST,
  enumName,
  type Host,
  ProblemCode,
} from '@coppice/protocol';

export const MODES_STRICT_TO_LOOSE: readonly ApprovalMode[] = [
  ApprovalMode.ASK,
  ApprovalMode.ASK_COMMAND,
  ApprovalMode.SANDBOX,
  ApprovalMode.AUTO,
];

/** What a session's `host` is called. */
export function hostName(host: string): string {
  return host || DEFAULT_HOST;
}

/** A host's name as `Session.host` has it: empty for the server's own, and so true only for a personal one. */
export function personalHost(name: string): string {
  return name === DEFAULT_HOST ? '' : name;
}

export function isLooser(mode: ApprovalMode, other: ApprovalMode): boolean {
  return MODES_STRICT_TO_LOOSE.indexOf(mode) > MODES_STRICT_TO_LOOSE.indexOf(other);
}

export function serves({ owner, terms }: Pick<Host, 'owner' | 'terms'>, person: string): boolean {
  return person === owner || terms?.people.includes(person) === true;
}

export function checkServed(host: Pick<Host, 'name' | 'owner' | 'terms'>, person: string): void {
  if (serves(host, person)) return;
  throw new CoppiceError(
    ProblemCode.FORBIDDEN,
    `The host ${host.name} is ${host.owner}'s, and doesn't serve ${person || 'a call that is made for nobody'}. Only ${host.owner} can change that, with \`coppice host allow\` on that machine.`,
  );
}

export function checkModeAllowed({ name, terms }: Pick<Host, 'name' | 'terms'>, mode: ApprovalMode): void {
  const loosest = terms?.loosestApprovalMode ?? ApprovalMode.AUTO;
  if (!isLooser(mode, loosest)) return;
  const [wanted, allowed] = [mode, loosest].map((each) => enumName(ApprovalMode, each));
  throw new CoppiceError(
    ProblemCode.FORBIDDEN,
    `The host ${name} allows no looser approval mode than ${allowed}, so not ${wanted}. Its owner can change that, with \`coppice host allow --approval ${wanted}\` on that machine.`,
  );
}

export function checkMayUseServer({ barredFromServer, tokenName, person }: Caller): void {
  if (!barredFromServer) return;
  throw new CoppiceError(
    ProblemCode.FORBIDDEN,
    `${person} may not work on the server's own host. The server's owner can allow it, with \`coppice token set ${tokenName} --server-host\`.`,
  );
}

/** Hosts and gateways work together if their versions differ only in the last number. Empty if these do. */
export function releaseProblem(name: string, version: string, gatewayVersion: string): string {
  const [own, other] = [version, gatewayVersion].map((each) => each.split('.', 2).join('.'));
  return own === other
    ? ''
    : `The host ${name} runs Coppice ${version}, and the gateway runs ${gatewayVersion}. Install ${other} on both.`;
}

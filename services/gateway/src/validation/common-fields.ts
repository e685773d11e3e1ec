import { posix } from 'node:path';
import { checkProfileName } from '@coppice/profile';
import { LIMITS } from '@coppice/protocol';
import { checkBytes, invalid, quote } from './invalid';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const KEY = /^[^\p{Cc}]{1,200}$/u;

type Check = (value: string, field: string) => string;

const checkUuid: Check = (value, field) => {
  if (UUID.test(value)) return value.toLowerCase();
  throw invalid(`${field} must be a whole UUID, and ${quote(value)} isn't one.`);
};

export const checkKey: Check = (value, field) => {
  if (KEY.test(value)) return value;
  throw invalid(`${field} can have from 1 to 200 characters, and no control character.`);
};

const checkAbsolutePath: Check = (value, field) => {
  checkBytes(field, value, LIMITS.pathBytes);
  if (posix.isAbsolute(value) && !value.includes('\0')) return posix.resolve(value);
  throw invalid(`${field} must be an absolute path, and ${quote(value)} isn't one.`);
};

const CHECKS: Readonly<Record<string, Check>> = {
  sessionId: checkUuid,
  runId: checkUuid,
  forkId: checkUuid,
  submissionId: checkKey,
  requestId: checkKey,
  profile: checkProfileName,
  cwd: checkAbsolutePath,
};

/** A request that has these must set them, unless it says that the gateway may make one. */
const IDS = ['sessionId', 'runId', 'submissionId'];

export function requireIds(request: object, optional: readonly string[]): void {
  for (const field of IDS) {
    if ((request as Record<string, unknown>)[field] === '' && !optional.includes(field))
      throw invalid(`${field} is required.`);
  }
}

/** Checks the fields that mean the same in every request, where they are set, and gives them one spelling. */
export function checkCommonFields<Request extends object>(request: Request): Request {
  const checked = { ...request } as Record<string, unknown>;
  for (const [field, check] of Object.entries(CHECKS)) {
    const value = checked[field];
    if (typeof value === 'string' && value !== '') checked[field] = check(value, field);
  }
  return checked as Request;
}

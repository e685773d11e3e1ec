import { createHash } from 'node:crypto';
import { appendFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { CoppiceError, describeError, LIMITS, type MemoryNote, ProblemCode } from '@coppice/protocol';
import { leftOutWarning, type Prose, readNames, readProse, readText } from './files/read-file';
import { withLock } from './files/with-lock';
import { type Home, profileDir } from './home';

/** `USER.md` is about the user, a file in `projects` about one project, and `MEMORY.md` about all else. */
export type MemoryName = 'USER.md' | 'MEMORY.md' | `projects/${string}.md`;

/** A person finds it by the folder's name, and the hash tells two folders of one name apart. */
export function projectMemoryName(projectRoot: string): MemoryName {
  const name =
    basename(projectRoot)
      .replace(/[^\w-]+/g, '-')
      .replace(/^-+/, '')
      .slice(0, 60) || 'project';
  return `projects/${name}-${createHash('sha256').update(projectRoot).digest('hex').slice(0, 12)}.md`;
}

/** What the user tells the model in each of the profile's sessions. */
function profileInstructionsPath(home: Home, profile: string): string {
  return join(profileDir(home, profile), 'AGENTS.md');
}

export async function readProfileInstructions(home: Home, profile: string): Promise<MemoryNote | undefined> {
  const path = profileInstructionsPath(home, profile);
  const { text, isCut } = await readProse(path, LIMITS.instructionFileBytes);
  return text ? { name: basename(path), path, text, isCut } : undefined;
}

export interface MemoryFile extends Prose {
  readonly path: string;
}

export async function readMemory(home: Home, profile: string, name: MemoryName): Promise<MemoryFile> {
  const path = await findMemory(home, profile, name);
  return { path, ...(await readProse(path, LIMITS.memoryBytes)) };
}

/** The files that a session in this project reads. One that can't be read is left out, with a warning. */
export async function readAllMemory(
  home: Home,
  profile: string,
  projectRoot: string,
): Promise<{ memory: MemoryNote[]; warnings: string[] }> {
  const read = await Promise.allSettled(
    (['USER.md', 'MEMORY.md', projectMemoryName(projectRoot)] as const).map(async (name) => ({
      name,
      ...(await readMemory(home, profile, name)),
    })),
  );
  return {
    memory: read.flatMap((each) => (each.status === 'fulfilled' ? each.value : [])),
    warnings: read.flatMap((each) =>
      each.status === 'rejected' ? leftOutWarning(describeError(each.reason)) : [],
    ),
  };
}

/** Adds a note as a line of a list, unless the file has that line. What the file holds is never rewritten. */
export async function appendMemory(
  home: Home,
  profile: string,
  name: MemoryName,
  note: string,
): Promise<{ path: string; added: boolean }> {
  const path = await findMemory(home, profile, name);
  const line = `- ${note.replace(/\s+/g, ' ').trim()}`;
  return withLock(path, async () => {
    const { text, isCut } = await readProse(path, LIMITS.memoryBytes);
    if (text.split('\n').includes(line)) return { path, added: false };
    if (isCut || Buffer.byteLength(`${text}\n${line}`) > LIMITS.memoryBytes) {
      throw new CoppiceError(
        ProblemCode.LIMIT_EXCEEDED,
        `${path} would be over its limit of ${LIMITS.memoryBytes / 1024} KB, so nothing was added. It needs shortening first.`,
      );
    }
    const before = await readText(path);
    const lineEnd = before.includes('\r\n') ? '\r\n' : '\n';
    const start = before === '' || before.endsWith('\n') ? '' : lineEnd;
    await appendFile(path, start + line + lineEnd, { mode: 0o600, flush: true });
    return { path, added: true };
  });
}

/** The file may be named in another letter case. */
async function findMemory(home: Home, profile: string, name: MemoryName): Promise<string> {
  const dir = join(profileDir(home, profile), 'memory');
  const names = await readNames(dir);
  return join(dir, names.find((found) => found.toLowerCase() === name.toLowerCase()) ?? name);
}

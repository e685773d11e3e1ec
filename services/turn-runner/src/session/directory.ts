import { access, constants } from 'node:fs/promises';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

export async function checkDirectory(cwd: string, advice = ''): Promise<void> {
  // The last dot makes a plain file fail too.
  await access(`${cwd}/.`, constants.R_OK).catch((error: NodeJS.ErrnoException) => {
    const trouble =
      error.code === 'EACCES'
        ? "can't be read by the turn-runner"
        : "doesn't exist where the turn-runner runs";
    throw new CoppiceError(ProblemCode.DIRECTORY_MISSING, `The directory ${cwd} ${trouble}.${advice}`, {
      cause: error,
    });
  });
}

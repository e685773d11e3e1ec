import { BASH, DEFAULT_TIMEOUT_SECONDS, parseShell } from '@coppice/tools';
import { runToOutcome } from '../process/run-to-outcome';
import { implementTool, type Tool } from '../tool';

export const bash: Tool = implementTool(
  BASH,
  ({ command, timeoutSeconds, background, unsandboxed, reason }, context) => {
    const { cwd, env, jobs, sessionId, runId, rootSessionId } = context;
    const script = parseShell(command);
    const sandbox = unsandboxed ? undefined : context.sandbox;
    const outsideSandbox = context.sandbox !== sandbox;
    return {
      access: {
        kind: 'command',
        text: command,
        script,
        isConfined: sandbox !== undefined,
        reasonToLeave: reason,
      },
      mayChangeSomething: true,
      async run(io) {
        const confinement = sandbox?.confine({
          ask: background ? undefined : io.ask,
          commandPaths: io.commandPaths,
        });
        const spec = { argv: ['bash', '-c', '--', command], cwd, env, timeoutSeconds, ...confinement };
        if (!background) {
          const limited = { ...spec, timeoutSeconds: timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS };
          return { ...(await runToOutcome(limited, io)), outsideSandbox };
        }
        const { id } = jobs.start({ sessionId, runId, rootSessionId }, command, {
          ...spec,
          outsideSandbox,
          masker: io.masker,
        });
        return { text: `Started ${id}. Use the job tool to read its output or to stop it.`, outsideSandbox };
      },
    };
  },
);

import { setTimeout as sleep } from 'node:timers/promises';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { HealthDefinition } from 'nice-grpc-server-health';
import { bind, type Binding } from './connection';
import { methodsOf } from './methods';
import { setProblemTrailer } from './problem-trailer';

// The package doesn't export the enum of grpc.health.v1.
export const SERVING: number = 1;
const NOT_SERVING: number = 2;
const SERVICE_UNKNOWN: number = 3;

const WATCH_INTERVAL_MS = 1000;

/** The standard health service. The server as a whole and each of its services are as well as `check` says. */
export function healthBinding(bindings: readonly Binding[], check: () => Promise<void>): Binding {
  const paths = bindings.flatMap(({ definition }) => methodsOf(definition).map(({ path }) => path));
  const isServed = (service: string): boolean =>
    service === '' || paths.some((path) => path.startsWith(`/${service}/`));

  async function currentStatus(onTrouble?: (error: unknown) => void): Promise<number> {
    try {
      await check();
      return SERVING;
    } catch (error) {
      onTrouble?.(error);
      return NOT_SERVING;
    }
  }

  return bind(HealthDefinition, {
    async check({ service }, context) {
      if (!isServed(service))
        throw new CoppiceError(ProblemCode.NOT_FOUND, `There is no service "${service}" here.`);
      return { status: await currentStatus((error) => setProblemTrailer(context, error)) };
    },
    async *watch({ service }, { signal }) {
      for (let reported: number | undefined; ; await sleep(WATCH_INTERVAL_MS, undefined, { signal })) {
        const status = isServed(service) ? await currentStatus() : SERVICE_UNKNOWN;
        if (status !== reported) yield { status };
        reported = status;
      }
    },
  });
}

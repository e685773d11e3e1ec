import { VERSION } from '@coppice/protocol';
import { trace } from '@opentelemetry/api';
import { createLogger } from '../logger';
import { setTracer } from './spans';

export interface Tracing {
  /** Exports the spans that are left, and ends tracing. Never rejects. */
  stop(): Promise<void>;
}

export function tracingRequested(environment: NodeJS.ProcessEnv): boolean {
  const read = (name: string): string => environment[name]?.trim().toLowerCase() ?? '';
  if (read('OTEL_SDK_DISABLED') === 'true') return false;
  const exporter = read('OTEL_TRACES_EXPORTER');
  if (exporter !== '') return exporter !== 'none';
  return read('OTEL_EXPORTER_OTLP_ENDPOINT') !== '' || read('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') !== '';
}

/** Call it once a process. The SDK is large, so it is loaded only if the `OTEL_*` variables ask for traces. */
export async function startTracing(serviceName: string): Promise<Tracing> {
  if (!tracingRequested(process.env)) return { async stop() {} };
  const { NodeSDK } = await import('./sdk');
  const sdk = new NodeSDK({
    serviceName: process.env.OTEL_SERVICE_NAME || serviceName,
    // Left unset, the SDK would export metrics and logs as well.
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  setTracer(trace.getTracer('coppice', VERSION));
  return {
    async stop() {
      setTracer(undefined);
      await sdk.shutdown().catch((err: unknown) => {
        createLogger(serviceName).warn({ err }, 'The last spans could not be exported');
      });
    },
  };
}

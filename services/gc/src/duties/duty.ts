import type { HostClient } from '@coppice/bus';
import type { Config, Home } from '@coppice/profile';
import type { GcReport, RunGcRequest } from '@coppice/protocol';
import type { Connection } from '@coppice/runtime';

export interface GcRun {
  /** With the grace that holds, whatever was asked for. */
  readonly request: RunGcRequest & { readonly writeGraceMinutes: number };
  /** Those of the profile `default`. */
  readonly readSettings: () => Promise<Config['gc']>;
  readonly store: Connection;
  readonly host: HostClient;
  readonly home: Home;
  readonly signal: AbortSignal;
}

/** One part of a gc run. It changes nothing unless the request says `apply`, and returns its part of the report. */
export type Duty = (run: GcRun) => Promise<Partial<GcReport>>;

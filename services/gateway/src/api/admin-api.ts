import { rollCall } from '@coppice/bus';
import { gcJob } from '@coppice/jobs';
import { AdminServiceDefinition, VERSION } from '@coppice/protocol';
import { publicApi } from './bind-public';

const ROLL_CALL_WAIT_MS = 500;

export const adminApi = publicApi(AdminServiceDefinition, {
  async getStatus(call) {
    const [services, runs] = await Promise.all([
      call.bus.askAll(rollCall, {}, ROLL_CALL_WAIT_MS),
      call.store.countRuns({}, call.asCaller),
    ]);
    services.sort((a, b) => a.name.localeCompare(b.name) || a.pid - b.pid);
    return { version: VERSION, services, busyRuns: runs.busy, suspendedRuns: runs.suspended };
  },

  runGc: async (call, request) => ({ report: await call.jobs.run(gcJob, request, call.signal) }),
});

import { JobServiceDefinition } from '@coppice/protocol';
import { readSession } from '../sessions/prepare';
import { publicApi } from './bind-public';

export const jobApi = publicApi(JobServiceDefinition, {
  async listJobs(call, { sessionId }) {
    await readSession(call, sessionId);
    const { jobs } = await call.host.listSessionJobs(
      { sessionId, refreshUrls: true },
      { signal: call.signal },
    );
    return { jobs };
  },

  async stopJobs(call, { sessionId, jobId }) {
    await readSession(call, sessionId);
    return call.host.stopSessionJobs({ sessionId, jobId }, { signal: call.signal });
  },
});

import { WatchServiceDefinition } from '@coppice/protocol';
import { followProfile } from '../watch/follow-profile';
import { followSession } from '../watch/follow-session';
import { waitForInput } from '../watch/wait-for-input';
import { publicApi } from './bind-public';

export const watchApi = publicApi(WatchServiceDefinition, {
  watchSession: followSession,
  watchProfile: followProfile,
  waitForInput: async (call, request) => ({ status: await waitForInput(call, request) }),
});

import { createProfile, listProfiles } from '@coppice/profile';
import { mayUseProfile, ProfileServiceDefinition } from '@coppice/protocol';
import { requireAllProfiles } from '../auth/authorize';
import { publicApi } from './bind-public';

const MAX_PAGE_PROFILES = 1000;

export const profileApi = publicApi(ProfileServiceDefinition, {
  async listProfiles({ home, caller }, { cursor, limit }) {
    const names = (await listProfiles(home)).filter((name) => name > cursor && mayUseProfile(caller, name));
    const page = names.toSorted().slice(0, Math.min(limit || MAX_PAGE_PROFILES, MAX_PAGE_PROFILES));
    return {
      profiles: page.map((name) => ({ name })),
      nextCursor: page.length < names.length ? page.at(-1) : '',
    };
  },

  async createProfile({ home, caller }, { name }) {
    requireAllProfiles(caller, 'create one');
    const created = !(await listProfiles(home)).includes(name);
    await createProfile(home, name);
    return { profile: { name }, created };
  },
});

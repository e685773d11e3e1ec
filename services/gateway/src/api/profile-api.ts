import { createProfile, listProfiles, Roles } from '@coppice/profile';
import { mayUseProfile, ProfileServiceDefinition } from '@coppice/protocol';
import { permittedProfile, requireAllProfiles } from '../auth/authorize';
import { askForModelCheck, askForModels } from '../sessions/ask-runners';
import { checkBytes } from '../validation';
import { publicApi } from './bind-public';

const MAX_NAME_BYTES = 200;
const MAX_PAGE_NAMES = 1000;

export const profileApi = publicApi(ProfileServiceDefinition, {
  async listProfiles({ home, caller }, request) {
    const names = (await listProfiles(home)).filter((name) => mayUseProfile(caller, name));
    const { page, nextCursor } = pageOfNames(names, request);
    return { profiles: page.map((name) => ({ name })), nextCursor };
  },

  async listRoles({ home, caller }, request) {
    const profile = permittedProfile(caller, request.profile);
    const roles = await Roles.of(home, profile);
    const { page, nextCursor } = pageOfNames(roles.names, request);
    return { roles: await Promise.all(page.map((name) => roles.describe(name))), nextCursor };
  },

  async listModels(call, request) {
    const profile = permittedProfile(call.caller, request.profile);
    checkBytes('The query', request.query, MAX_NAME_BYTES);
    const models = await askForModels(call, { ...request, profile });
    const byName = new Map(models.map((model) => [model.name, model]));
    const { page, nextCursor } = pageOfNames([...byName.keys()], request);
    return { models: page.flatMap((name) => byName.get(name) ?? []), nextCursor };
  },

  checkModel(call, request) {
    const profile = permittedProfile(call.caller, request.profile);
    checkBytes("The model's name", request.model, MAX_NAME_BYTES);
    return askForModelCheck(call, { ...request, profile });
  },

  async createProfile({ home, caller }, { name }) {
    requireAllProfiles(caller, 'create one');
    const created = !(await listProfiles(home)).includes(name);
    await createProfile(home, name);
    return { profile: { name }, created };
  },
});

/** For a list that is in memory. The cursor is a name, so a change between pages repeats none and skips none. */
function pageOfNames(
  names: readonly string[],
  { cursor, limit }: { cursor: string; limit: number },
): { page: string[]; nextCursor: string } {
  const rest = names.filter((name) => name > cursor).sort();
  const page = rest.slice(0, Math.min(limit || MAX_PAGE_NAMES, MAX_PAGE_NAMES));
  return { page, nextCursor: page.length < rest.length ? (page.at(-1) ?? '') : '' };
}

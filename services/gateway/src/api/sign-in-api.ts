import { SignInServiceDefinition } from '@coppice/protocol';
import { publicApi } from './bind-public';

export const signInApi = publicApi(SignInServiceDefinition, {
  createSignInLink: async ({ signIns, tokenSha256, dashboardUrl }) => ({
    ...signIns.createLink(tokenSha256),
    dashboardUrl,
  }),
});

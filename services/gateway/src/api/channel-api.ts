import { randomUUID } from 'node:crypto';
import {
  type AddChannelRequest,
  type BotTokens,
  ChannelServiceDefinition,
  ChatChannel,
  ChatPlatform,
  isLoopbackAddress,
  NewSession,
} from '@coppice/protocol';
import { authorizeProfile } from '../auth/authorize';
import { profileEnvironment } from '../sessions/environment';
import { prepareSession } from '../sessions/prepare';
import { checkBytes, checkShortName, invalid, quote } from '../validation';
import { publicApi } from './bind-public';

const TELEGRAM_TOKEN = /^\d{1,20}:[\w-]{1,200}$/;
const SLACK_BOT_TOKEN = /^xoxb-[\w-]{1,250}$/;
const SLACK_APP_TOKEN = /^xapp-[\w-]{1,250}$/;

export const channelApi = publicApi(ChannelServiceDefinition, {
  async addChannel(call, request) {
    const profile = await authorizeProfile(call, request.profile);
    const { platform } = request;
    const [name, apiUrl, tokens] = [
      checkShortName('a channel', request.name),
      checkUrl(request.apiUrl),
      checkTokens(request),
    ];
    const session = NewSession.create({ ...request.session, profile, placement: undefined });
    // With no session's id, the runner has the keys and variables that it will have for a chat.
    await prepareSession(call, '', session);
    const channel = ChatChannel.create({ id: randomUUID(), profile, name, platform, apiUrl, session });
    const { checkBot } = await import('@coppice/channels');
    const bot = await checkBot(
      { channel, tokens, env: await profileEnvironment(call, profile) },
      call.signal,
    );
    return call.channelStore.saveChannel(
      { channel: { ...channel, botId: bot.id, botName: bot.name }, tokens },
      call.asCaller,
    );
  },

  listChannels: async (call, { profile }) =>
    call.channels.listChannels({ profile: await authorizeProfile(call, profile) }, call.asCaller),

  removeChannel: async (call, { profile, name }) =>
    call.channels.removeChannel(
      { profile: await authorizeProfile(call, profile), name: checkShortName('a channel', name) },
      call.asCaller,
    ),

  async acceptPairing(call, { profile, code, person }) {
    if (!/^[a-z\d\s-]{1,32}$/i.test(code))
      throw invalid(`${quote(code)} is no pairing code. The bot sends one to whoever writes to it.`);
    const request = {
      profile: await authorizeProfile(call, profile),
      code,
      person: person && checkShortName('a person', person),
    };
    return call.channels.acceptPairing(request, call.asCaller);
  },

  removePairing: async (call, { profile, name, person }) =>
    call.channels.removePairing(
      {
        profile: await authorizeProfile(call, profile),
        name: checkShortName('a channel', name),
        person: checkShortName('a person', person),
      },
      call.asCaller,
    ),

  joinChat: (call, { name, sessionId, person }) =>
    call.channels.joinChat(
      {
        name: checkShortName('a channel', name),
        sessionId,
        person: person && checkShortName('a person', person),
      },
      call.asCaller,
    ),
});

/** The tokens are sent there. */
function checkUrl(text: string): string {
  checkBytes("The API's URL", text, 1000);
  const url = URL.parse(text);
  const isPrivate =
    url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopbackAddress(`${url.hostname}:1`));
  if (text === '' || (isPrivate && url.username + url.search + url.hash === ''))
    return text.replace(/\/+$/, '');
  throw invalid("The API's URL must be https, or http on loopback, with no user name or query.");
}

/** No message repeats a token. */
function checkTokens({ platform, tokens }: AddChannelRequest): BotTokens {
  const [bot, app] = [tokens?.bot.trim() ?? '', tokens?.app.trim() ?? ''];
  switch (platform) {
    case ChatPlatform.TELEGRAM:
      if (TELEGRAM_TOKEN.test(bot)) return { bot, app: '' };
      throw invalid(
        "That is no Telegram bot's token, which has digits, a colon and letters. @BotFather gives one.",
      );
    case ChatPlatform.SLACK:
      if (!SLACK_BOT_TOKEN.test(bot)) throw invalid("That is no Slack bot's token, which begins with xoxb-.");
      if (!SLACK_APP_TOKEN.test(app))
        throw invalid('Slack also needs an app-level token, which begins with xapp-.');
      return { bot, app };
    case ChatPlatform.UNSPECIFIED:
    default:
      throw invalid('The platform must be telegram or slack.');
  }
}

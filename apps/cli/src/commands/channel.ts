import { findSession } from '@coppice/client';
import {
  type BotTokens,
  type ChannelStatus,
  type ChatChannel,
  type ChatMember,
  ChatPlatform,
  enumName,
  enumNames,
  enumValue,
  NoticeKind,
  OWNER_TOKEN_NAME,
  required,
} from '@coppice/protocol';
import { hostName } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { openGateway } from '../gateway';
import { type ChatFlags, newSessionOf } from '../program/chat-flags';
import { readShortText } from '../read-input';
import { table } from '../render/table';
import { shortId } from '../render/words';
import { canPrompt, promptLine } from '../screen/prompt';
import { type Line, styled } from '../screen/screen';

export async function addChannel(
  cli: Cli,
  [kind = '', given]: string[],
  flags: ChatFlags & { apiUrl?: string },
): Promise<Report> {
  const platform = enumValue(ChatPlatform, kind);
  // What was typed isn't repeated, since it may be a token.
  if (!platform) throw new UsageError(`Name the platform first: ${enumNames(ChatPlatform).join(' or ')}.`);
  if (given && /:|^x(oxb|app)-/.test(given))
    throw new UsageError(
      'Leave the token out of the command, where others could see it. It is asked for next.',
    );
  const link = await openGateway(cli);
  const session = await newSessionOf(link, flags);
  const request = {
    profile: cli.profile,
    name: (given ?? kind).toLowerCase(),
    platform,
    apiUrl: flags.apiUrl,
    tokens: await readTokens(cli, platform),
    session: await link.place(session),
  };
  const channel = required(
    (await link.call(({ channels }) => channels.addChannel(request))).channel,
    'the channel',
  );
  return {
    json: channelJson(channel),
    lines: [`The channel "${channel.name}" is the bot ${channel.botName}. Its chats work in ${session.cwd}.`],
    notes: [
      'Write to the bot, and give the code that it answers with to `coppice channel accept CODE --as owner`.',
    ],
  };
}

async function readTokens({ stdin }: Cli, platform: ChatPlatform): Promise<BotTokens> {
  const isSlack = platform === ChatPlatform.SLACK;
  if (canPrompt()) {
    const ask = async (label: string): Promise<string> => (await promptLine(label, { hidden: true })) ?? '';
    const bot = await ask(isSlack ? "The bot's token (xoxb-…): " : "The bot's token: ");
    return { bot, app: isSlack ? await ask('The app-level token (xapp-…): ') : '' };
  }
  const words = (await readShortText(stdin, 'a token')).match(/\S+/g) ?? [];
  const isApp = (word: string): boolean => word.startsWith('xapp-');
  return { bot: words.find((word) => !isApp(word)) ?? '', app: words.find(isApp) ?? '' };
}

export async function listChannels(cli: Cli): Promise<Report> {
  const link = await openGateway(cli);
  const { channels: found } = await link.call(({ channels }) =>
    channels.listChannels({ profile: cli.profile }),
  );
  const json = { channels: found.map(statusJson) };
  if (found.length === 0)
    return { json, notes: ['No channels. `coppice channel add --help` says how to make one.'] };
  const rowOf = ({ channel, online, members, chats }: ChannelStatus): string[] => [
    channel?.name ?? '',
    channel?.botName ?? '',
    online ? 'online' : 'offline',
    members.flatMap(({ person, userName }) => (person ? `${person} (${userName})` : [])).join(', '),
    String(chats),
  ];
  return {
    json,
    lines: [
      ...table(['NAME', 'BOT', 'STATE', 'PEOPLE', 'CHATS'], found.map(rowOf)),
      ...found.flatMap(remarksOn),
    ],
  };
}

function remarksOn({ channel, problem, members }: ChannelStatus): Line[] {
  const waiting = members.flatMap(({ person, userName }) => (person ? [] : userName));
  return [
    ...(problem ? [styled('red', `${channel?.name}: ${problem}`)] : []),
    ...(waiting.length > 0
      ? [styled('yellow', `${channel?.name} has given codes to: ${waiting.join(', ')}.`)]
      : []),
  ];
}

export async function acceptPairing(cli: Cli, [code]: string[], flags: { as?: string }): Promise<Report> {
  const link = await openGateway(cli);
  // Not repeated: a second try would find the code used.
  const response = await link.client.channels.acceptPairing({ profile: cli.profile, code, person: flags.as });
  const member = required(response.member, 'the member');
  const isYou = member.person === OWNER_TOKEN_NAME;
  return {
    json: { channel: response.channel, ...memberJson(member) },
    lines: [
      `${member.userName} can now use the channel "${response.channel}", as ${isYou ? 'you' : member.person}.`,
    ],
  };
}

export async function removePairing(cli: Cli, [name = '', typed = '']: string[]): Promise<Report> {
  const link = await openGateway(cli);
  const person = typed.toLowerCase();
  await link.client.channels.removePairing({ profile: cli.profile, name: name.toLowerCase(), person });
  return {
    json: { channel: name, person, removed: true },
    lines: [`${person} can no longer use the channel "${name}".`],
  };
}

export async function joinChat(
  cli: Cli,
  [name = '', prefix = '']: string[],
  { person }: { person?: string },
): Promise<Report> {
  const link = await openGateway(cli);
  const { id: sessionId } = await findSession(link, prefix, cli.profile);
  const { member } = await link.call(({ channels }) =>
    channels.joinChat({ name: name.toLowerCase(), sessionId, person }),
  );
  return {
    json: { channel: name, sessionId, person: member?.person },
    lines: [`${shortId(sessionId)} is now the session of ${member?.userName}'s chat on "${name}".`],
  };
}

export async function removeChannel(cli: Cli, [name = '']: string[]): Promise<Report> {
  const link = await openGateway(cli);
  await link.client.channels.removeChannel({ profile: cli.profile, name: name.toLowerCase() });
  return { json: { name, removed: true }, lines: [`Removed the channel "${name}". Its sessions stay.`] };
}

function channelJson({ name, profile, platform, botName, session }: ChatChannel): object {
  return {
    name,
    profile,
    platform: enumName(ChatPlatform, platform),
    bot: botName,
    cwd: session?.cwd,
    host: hostName(session?.host ?? ''),
  };
}

function statusJson({ channel, online, problem, members, chats }: ChannelStatus): object {
  return {
    ...channelJson(required(channel, 'the channel')),
    online,
    problem: problem || null,
    chats,
    people: members.filter(({ person }) => person).map(memberJson),
    waiting: members.filter(({ person }) => !person).map(({ userName, askedAt }) => ({ userName, askedAt })),
  };
}

function memberJson({ person, userName, userId, notices }: ChatMember): object {
  return {
    person,
    userName,
    userId,
    notices: (notices?.kinds ?? []).map((kind) => enumName(NoticeKind, kind)),
  };
}

import { type ChannelStatus, required } from '@coppice/protocol';
import { type CliResult, type FakePlatform, startFakeSlack, startFakeTelegram } from '@coppice/testing';
import { eventually } from './eventually';
import type { World } from './world';

export const PLATFORMS = { telegram: startFakeTelegram, slack: startFakeSlack };

type BotWorld = Pick<World, 'cluster' | 'link' | 'profile' | 'newDirectory'>;

/** A channel on a fake platform, in the world's profile. */
export class Bot {
  readonly chat: FakePlatform;
  readonly cwd: string;
  readonly #world: BotWorld;

  constructor(world: BotWorld, chat: FakePlatform) {
    this.#world = world;
    this.chat = chat;
    this.cwd = world.newDirectory();
  }

  /** A `coppice channel` command. */
  cli(args: readonly string[], stdin?: string): Promise<CliResult> {
    return this.#world.cluster.cli(['channel', ...args, '--profile', this.#world.profile], { stdin });
  }

  add(tokens = this.chat.tokens): Promise<CliResult> {
    const { name, apiUrl } = this.chat;
    return this.cli(
      ['add', name, '--api-url', apiUrl, '--cwd', this.cwd],
      `${tokens.bot}\r\n${tokens.app}\r\n`,
    );
  }

  async connect(): Promise<void> {
    const { exitCode, stderr } = await this.add();
    if (exitCode !== 0) throw new Error(stderr);
    await eventually(async () => (await this.status()).online);
  }

  async status(): Promise<ChannelStatus> {
    const { link, profile } = this.#world;
    const { channels: all } = await link.call(({ channels }) => channels.listChannels({ profile }));
    return required(
      all.find(({ channel }) => channel?.name === this.chat.name),
      'the channel',
    );
  }

  /** The first to be paired is the owner. */
  async pair(person: string): Promise<void> {
    this.chat.write(person, 'hello');
    const [, code] = /code is (\w+)/.exec((await this.chat.next(person)).text) ?? [];
    const isFirst = (await this.status()).members.every((member) => !member.person);
    const request = { profile: this.#world.profile, code, person: isFirst ? 'owner' : '' };
    await this.#world.link.client.channels.acceptPairing(request);
  }

  async stop(): Promise<void> {
    await this.cli(['remove', this.chat.name]);
    await this.chat.stop();
  }
}

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { openEmbeddedPostgres } from '@coppice/embedded-postgres';
import { required } from '@coppice/protocol';
import { withStackDatabase } from '@coppice/testing';
import type { Sql } from 'postgres';
import { Bot, PLATFORMS } from '../../support/bot';
import { assertSame, MB, type Trial } from '../trial';

const CODE_MINUTES = 24 * 60;
/** More than the check takes. */
const MARGIN_MINUTES = 5;

async function withBot(
  trial: Trial,
  platform: keyof typeof PLATFORMS,
  check: (bot: Bot) => Promise<void>,
): Promise<void> {
  const bot = new Bot(trial, await PLATFORMS[platform]());
  try {
    await bot.connect();
    await check(bot);
  } finally {
    await bot.stop();
  }
}

export function checkSlackFile(trial: Trial): Promise<void> {
  return checkFile(trial, 'slack', 32 * MB, /over the limit of 32 MB/);
}

/** The limit is Telegram's own, and its reason is passed on. */
export function checkTelegramFile(trial: Trial): Promise<void> {
  return checkFile(trial, 'telegram', 20 * MB, /wasn't sent.*too big/);
}

function checkFile(
  trial: Trial,
  platform: keyof typeof PLATFORMS,
  limitBytes: number,
  refusal: RegExp,
): Promise<void> {
  return withBot(trial, platform, async (bot) => {
    await bot.pair('lead');
    const send = async (bytes: Buffer): Promise<string> => {
      bot.chat.write('lead', 'Look', {
        file: { name: 'data', mediaType: 'application/octet-stream', bytes },
      });
      return (await bot.chat.next('lead')).text;
    };
    assert.match(await send(Buffer.alloc(limitBytes + 1)), refusal);
    assert.equal(trial.model.requests.length, 0);

    const largest = randomBytes(limitBytes);
    assert.doesNotMatch(await send(largest), refusal);
    const { sessions } = await trial.link.client.sessions.listSessions({ profile: trial.profile });
    const { id } = required(sessions[0], 'the session');
    const blobs = (await trial.thread(id)).flatMap((kind) =>
      kind.$case === 'userMessage' ? kind.userMessage.attachments.map(({ blob }) => blob) : [],
    );
    assertSame(await trial.readBlobs(id, blobs), largest);
  });
}

export function checkPairingCode(trial: Trial): Promise<void> {
  return withBot(trial, 'slack', async (bot) => {
    const codeOf = async (person: string): Promise<string> => {
      bot.chat.write(person, 'hello');
      return required(/code is (\w+)/.exec((await bot.chat.next(person)).text)?.[1], 'a code');
    };
    const [inTime, late] = [await codeOf('early'), await codeOf('late')];
    await inDatabase(trial, async (sql) => {
      for (const [code, minutes] of [
        [inTime, CODE_MINUTES - MARGIN_MINUTES],
        [late, CODE_MINUTES],
      ] as const)
        await sql`update channel_members set asked_at = now() - make_interval(mins => ${minutes}) where code = ${code}`;
    });
    await trial.isRefused('24 hours', ['channel', 'accept', late, '--as', 'late']);
    await trial.succeeds(['channel', 'accept', inTime, '--as', 'early']);
  });
}

function inDatabase(trial: Trial, change: (sql: Sql) => Promise<void>): Promise<void> {
  const { cluster } = trial;
  if (cluster.mode === 'stack') return withStackDatabase(cluster, change);
  return trial.whileStopped(async () => {
    const database = await openEmbeddedPostgres({
      dir: join(cluster.home, 'embedded', 'postgres'),
      options: {},
    });
    await change(database.sql).finally(() => database.close());
  });
}

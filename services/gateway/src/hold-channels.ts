// Runs the channels that this gateway holds a lease on. A channel is a client: it calls the public API, in process, as
// the person who wrote. Its code and its libraries are loaded only once there is one.
import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { channelChanges } from '@coppice/bus';
import type { RunningChannel } from '@coppice/channels';
import { type Caller, hasProblem, ProblemCode, required, type SaveChannelRequest } from '@coppice/protocol';
import { type Connection, connectInProcess, type Service } from '@coppice/runtime';
import { bindPublic, type PublicApi } from './api/bind-public';
import { callOf, type Gateway } from './gateway';
import { profileEnvironment } from './sessions/environment';

const LEASE_TTL_MS = 10_000;
const RENEW_MS = 2500;
/** How often to look while there is no channel, in case the announcement of a new one was lost. */
const LOOK_AGAIN_MS = 60_000;

/** `holder` is the same after a restart only where no other gateway can be running. */
export async function holdChannels(
  gateway: Gateway,
  apis: readonly PublicApi[],
  holder: string,
): Promise<Pick<Service, 'stop'>> {
  const { bus, channelStore, log } = gateway;
  const running = new Map<string, { held: SaveChannelRequest; channel: RunningChannel }>();
  const stopping = new AbortController();
  const changes = new EventEmitter();
  let hasChanged = false;
  let heldUntilMs = 0;

  const connectAs = (caller: Caller): Connection =>
    connectInProcess(
      apis.map((api) =>
        bindPublic(api, ({ signal }) => ({
          call: callOf(gateway, caller, { tokenSha256: undefined, isLocal: false, signal }),
          end: () => undefined,
        })),
      ),
      log,
    );

  async function runOnly(wanted: readonly SaveChannelRequest[]): Promise<void> {
    for (const [id, { held, channel }] of running) {
      if (wanted.some((each) => isDeepStrictEqual(each, held))) continue;
      running.delete(id);
      await channel.stop();
    }
    for (const held of wanted) {
      const channel = required(held.channel, 'the channel');
      if (running.has(channel.id)) continue;
      const { startChannel } = await import('@coppice/channels');
      const started = await startChannel({
        channel,
        tokens: required(held.tokens, 'the tokens'),
        env: await profileEnvironment(gateway, channel.profile),
        lease: { channelId: channel.id, holder },
        isHeld: () => Date.now() < heldUntilMs,
        store: channelStore,
        readEvents: (request) => gateway.store.readEvents(request),
        connectAs,
        log: log.child({ channel: channel.name }),
      });
      running.set(channel.id, { held, channel: started });
    }
  }

  /** Returns how long to wait before the next time. */
  async function renew(): Promise<number> {
    const askedAtMs = Date.now();
    try {
      const options = { signal: stopping.signal, timeoutMs: RENEW_MS };
      const { held, any } = await channelStore.holdChannels({ holder, leaseTtlMs: LEASE_TTL_MS }, options);
      heldUntilMs = askedAtMs + LEASE_TTL_MS;
      await runOnly(held);
      for (const { channel } of running.values()) channel.deliver();
      return any ? RENEW_MS : LOOK_AGAIN_MS;
    } catch (error) {
      const isPassing = stopping.signal.aborted || hasProblem(error, ProblemCode.UNAVAILABLE);
      log[isPassing ? 'debug' : 'warn']({ err: error }, "The channels weren't taken up or renewed");
      if (Date.now() >= heldUntilMs) await runOnly([]);
      return RENEW_MS;
    }
  }

  const subscription = await bus.subscribe(channelChanges, () => {
    hasChanged = true;
    changes.emit('change');
  });
  const holding = (async (): Promise<void> => {
    while (!stopping.signal.aborted) {
      hasChanged = false;
      const timer = setTimeout(() => changes.emit('change'), await renew());
      if (!hasChanged) await once(changes, 'change', { signal: stopping.signal }).catch(() => undefined);
      clearTimeout(timer);
    }
  })();

  return {
    async stop() {
      stopping.abort();
      await Promise.all([subscription.close(), holding]);
      if (running.size === 0) return;
      await runOnly([]);
      await channelStore
        .holdChannels({ holder, leaseTtlMs: 0 }, { timeoutMs: RENEW_MS })
        .catch(() => undefined);
    },
  };
}

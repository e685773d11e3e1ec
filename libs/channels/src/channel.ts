// What the parts of a running channel share.
import { type Link, linkInProcess } from '@coppice/client/in-process';
import {
  type BotTokens,
  Caller,
  callerOf,
  type ChannelLease,
  type ChannelStoreServiceDefinition,
  type ChatChannel,
  type PairedMember,
  type ReadEventsRequest,
  type ReadEventsResponse,
} from '@coppice/protocol';
import type { Connection, Deadline, Environment, KeyedMutex, Logger } from '@coppice/runtime';
import type { Client } from 'nice-grpc';
import type { Poster } from './poster';

export interface ChannelOptions {
  readonly channel: ChatChannel;
  readonly tokens: BotTokens;
  /** For its proxy settings. */
  readonly env: Environment;
  readonly lease: ChannelLease;
  /** False once the lease may have run out, as after the machine has slept. */
  readonly isHeld: () => boolean;
  readonly store: Client<ChannelStoreServiceDefinition, Deadline>;
  readonly readEvents: (request: ReadEventsRequest) => Promise<ReadEventsResponse>;
  /** To the gateway's public API. */
  readonly connectAs: (caller: Caller) => Connection;
  readonly log: Logger;
}

export interface Channel extends ChannelOptions {
  readonly poster: Poster;
  /** It can only read, and only the channel's profile. */
  readonly reader: Link;
  /** By a person's id: their notices are read and written under this. */
  readonly noticeLocks: KeyedMutex;
  /** By a chat's id: a message with buttons is sent and stored under this. */
  readonly askingLocks: KeyedMutex;
  readonly signal: AbortSignal;
}

export function readerOf({ channel, connectAs }: ChannelOptions): Link {
  return linkOf(
    connectAs(
      Caller.create({ tokenName: `channel ${channel.name}`, profiles: [channel.profile], readOnly: true }),
    ),
  );
}

/** It has that person's rights, within the channel's profile. */
export function linkFor({ channel, connectAs }: ChannelOptions, { token }: PairedMember): Link {
  return linkOf(connectAs({ ...callerOf(token), profiles: [channel.profile], mayConfigure: false }));
}

function linkOf(connection: Connection): Link {
  return linkInProcess((service) => connection.client(service));
}

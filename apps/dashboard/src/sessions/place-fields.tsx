// Where a session is to work: the fields that the dialogs for a new session, a task and a move share.
import { listSessions } from '@coppice/client/browser';
import { DEFAULT_HOST, type Host } from '@coppice/protocol';
import { projectOfSession } from '@coppice/thread';
import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { mayWorkOn, useHosts } from '../gateway/hosts';
import { link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { useCaller } from '../gateway/sign-in';

/** The hosts that serve the caller. Undefined until they are known. */
function useUsableHosts(): Host[] | undefined {
  const caller = useCaller();
  return useHosts().data?.filter((host) => mayWorkOn(host, caller));
}

/** Someone who has a machine of their own mostly works there. The server's own host is the owner's, and comes first. */
function useUsualHost(): string {
  const { person } = useCaller();
  const hosts = useUsableHosts();
  const own = hosts?.filter(({ owner }) => owner === person);
  return (own?.find(({ online }) => online) ?? own?.[0] ?? hosts?.[0])?.name ?? DEFAULT_HOST;
}

/** Where sessions have worked on a host, the latest first, and then the other folders that it serves. */
function useDirectories(profile: string, host: string): string[] {
  const recent = useRead(['directories', profile, host], (signal) =>
    listSessions(link, { profile, host }).page({}, signal),
  );
  const folders = useHosts().data?.find(({ name }) => name === host)?.folders ?? [];
  return [...new Set([...(recent.data?.sessions.map(projectOfSession) ?? []), ...folders])];
}

export interface Place {
  readonly hosts: readonly Host[] | undefined;
  readonly host: string;
  readonly setHost: (name: string) => void;
  readonly directories: readonly string[];
  /** As it stands in its field. */
  readonly cwd: string;
  readonly setCwd: (typed: string) => void;
}

/** Until a directory is typed, it is the initial one on the initial host, and otherwise the host's latest. */
export function usePlace(profile: string, initial: { host?: string; cwd?: string } = {}): Place {
  const hosts = useUsableHosts();
  const usualHost = useUsualHost();
  const [chosen, setChosen] = useState<{ host?: string; cwd?: string }>({});
  const host = chosen.host ?? initial.host ?? usualHost;
  const directories = useDirectories(profile, host);
  const initialCwd = host === initial.host ? initial.cwd : undefined;
  return {
    hosts,
    host,
    setHost: (name) => setChosen({ host: name }),
    directories,
    cwd: chosen.cwd ?? initialCwd ?? directories[0] ?? '',
    setCwd: (cwd) => setChosen({ ...chosen, cwd }),
  };
}

/** It is left out where the server's own host is the only one. */
export function HostField({ place: { hosts, host: name, setHost } }: { place: Place }): ReactNode {
  if (hosts?.length === 0)
    return (
      <p className="warning">
        No host serves you. Run <code>coppice</code> in a folder of a machine that has joined this server.
      </p>
    );
  if (!hosts || (name === DEFAULT_HOST && hosts.every((host) => host.name === name))) return null;
  return (
    <label>
      Host
      <select value={name} onChange={({ target }) => setHost(target.value)}>
        {hosts.every((host) => host.name !== name) && <option disabled>{name}</option>}
        {hosts.map((host) => (
          <option key={host.name} value={host.name}>
            {host.online ? host.name : `${host.name} (offline)`}
          </option>
        ))}
      </select>
    </label>
  );
}

export function DirectoryField({ place: { host, directories, cwd, setCwd } }: { place: Place }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const typed = useRef<string>(undefined);
  // A suggestion may arrive just as the user begins to type, which must then replace it.
  useLayoutEffect(() => {
    if (cwd !== typed.current && input.current === document.activeElement) input.current?.select();
  }, [cwd]);
  return (
    <>
      <label>
        Directory
        <input
          ref={input}
          required
          list="directories"
          placeholder={`/path/on/${host === DEFAULT_HOST ? 'the/server' : host}`}
          autoCapitalize="off"
          spellCheck={false}
          value={cwd}
          onChange={({ target }) => setCwd((typed.current = target.value))}
        />
      </label>
      <datalist id="directories">
        {directories.map((directory) => (
          <option key={directory} value={directory} />
        ))}
      </datalist>
    </>
  );
}

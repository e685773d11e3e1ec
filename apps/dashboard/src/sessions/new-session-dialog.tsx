import { createSession, findSessionAtWork, listRoles } from '@coppice/client/browser';
import { DEFAULT_ROLE, NewSession, type WorktreeOptions } from '@coppice/protocol';
import { personalHost } from '@coppice/thread';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { AttemptFields, useAttemptsForm } from '../attempts/attempt-fields';
import { link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { ModelField, useModelSearch } from '../models/model-field';
import { useDebouncedText } from '../state/timers';
import { Check, Dialog } from '../ui/dialog';
import { titleOf } from '../ui/words';
import { DirectoryField, HostField, usePlace } from './place-fields';
import { useProfile } from './profile';

interface NewSessionProps {
  readonly initialRole?: string;
  readonly initialHost?: string;
  readonly initialCwd?: string;
  readonly worktree?: WorktreeOptions;
}

export function NewSessionDialog({
  initialRole = DEFAULT_ROLE,
  initialHost,
  initialCwd,
  worktree,
}: NewSessionProps): ReactNode {
  const profile = useProfile();
  const place = usePlace(profile, { host: initialHost, cwd: initialCwd });
  const { hosts, host, cwd } = place;
  const roles = useRead(['roles', profile], () => listRoles(link, profile)).data;
  const search = useModelSearch(profile);
  const [role, setRole] = useState(initialRole);
  const [inWorktree, setInWorktree] = useState(worktree !== undefined);
  const [isAttempts, setIsAttempts] = useState(false);
  const attempts = useAttemptsForm('new');

  const usable = search.models.filter(({ ready }) => ready);

  async function create(): Promise<void> {
    const newSession = NewSession.create({ profile, host: personalHost(host), cwd: cwd.trim(), role });
    if (isAttempts) return attempts.submit({ $case: 'newSession', newSession }, newSession);
    const { name, isDefault } = await search.chosen();
    // Left unset, the profile's own choice keeps its effort.
    const model = isDefault ? undefined : name;
    const wanted = NewSession.create({
      ...newSession,
      settings: { model },
      worktree: inWorktree ? { ...worktree } : undefined,
    });
    navigate(`/sessions/${(await createSession(link, wanted)).id}`);
  }

  return (
    <Dialog
      title="New session"
      verb={isAttempts ? 'Start' : 'Create'}
      disabled={hosts?.length === 0}
      onSubmit={create}
    >
      <HostField place={place} />
      <div className="field-pair wide-first">
        <DirectoryField place={place} />
        <label>
          Role
          <select value={role} onChange={({ target }) => setRole(target.value)}>
            {roles?.every(({ name }) => name !== role) && <option disabled>{role}</option>}
            {roles?.map(({ name, problem }) => (
              <option key={name} disabled={problem !== ''}>
                {name}
              </option>
            ))}
          </select>
        </label>
      </div>
      <div className="tabs">
        {[false, true].map((each) => (
          <button
            key={String(each)}
            type="button"
            aria-pressed={each === isAttempts}
            onClick={() => setIsAttempts(each)}
          >
            {each ? 'Several attempts' : 'One session'}
          </button>
        ))}
      </div>
      {isAttempts ? (
        <AttemptFields form={attempts} profile={profile} usualModel="the default model" />
      ) : (
        <>
          <div>
            <Check checked={inWorktree} onChange={setInWorktree}>
              Work in a git worktree, and land the changes later
            </Check>
            {!inWorktree && <WorktreeOffer profile={profile} host={host} cwd={cwd.trim()} />}
          </div>
          <ModelField search={search} />
        </>
      )}
      {usable.length === 1 && usable[0]?.name === 'demo' && (
        <p className="hint">
          The demo model is scripted. For a real one, save a key with <code>coppice login</code>.
        </p>
      )}
    </Dialog>
  );
}

function WorktreeOffer({
  profile,
  host,
  cwd: typed,
}: Pick<NewSession, 'profile' | 'host' | 'cwd'>): ReactNode {
  const cwd = useDebouncedText(typed);
  const { data: busy } = useRead(
    ['neighbours', profile, host, cwd],
    async () => (await findSessionAtWork(link, { profile, host, cwd })) ?? null,
    { enabled: cwd !== '', gcTime: 0 },
  );
  return (
    busy && (
      <p className="warning" role="status">
        “{titleOf(busy)}” is at work in this folder. Without a worktree, the two will change the same files.
      </p>
    )
  );
}

import { createSession, listRoles, listSessions } from '@coppice/client/browser';
import { DEFAULT_ROLE, NewSession, SessionKind, type WorktreeOptions } from '@coppice/protocol';
import { projectOfSession } from '@coppice/thread';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { AttemptFields, useAttemptsForm } from '../attempts/attempt-fields';
import { link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { ModelField, useModelSearch } from '../models/model-field';
import { useDebouncedText } from '../state/timers';
import { Check, Dialog } from '../ui/dialog';
import { titleOf } from '../ui/words';
import { useProfile } from './profile';

interface NewSessionProps {
  readonly initialRole?: string;
  readonly initialCwd?: string;
  readonly worktree?: WorktreeOptions;
}

export function NewSessionDialog({
  initialRole = DEFAULT_ROLE,
  initialCwd,
  worktree,
}: NewSessionProps): ReactNode {
  const profile = useProfile();
  const recent = useRead(['directories', profile], (signal) =>
    listSessions(link, { profile }).page({}, signal),
  );
  const roles = useRead(['roles', profile], () => listRoles(link, profile)).data;
  const search = useModelSearch(profile);
  const directories = [...new Set(recent.data?.sessions.map(projectOfSession))];
  const [typedCwd, setCwd] = useState(initialCwd);
  const [role, setRole] = useState(initialRole);
  const [inWorktree, setInWorktree] = useState(worktree !== undefined);
  const [isAttempts, setIsAttempts] = useState(false);
  const attempts = useAttemptsForm('new');

  const cwd = typedCwd ?? directories[0] ?? '';
  const usable = search.models.filter(({ ready }) => ready);

  async function create(): Promise<void> {
    const newSession = NewSession.create({ profile, cwd: cwd.trim(), role });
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
    <Dialog title="New session" verb={isAttempts ? 'Start' : 'Create'} onSubmit={create}>
      <div className="field-pair wide-first">
        <label>
          Directory
          <input
            required
            list="directories"
            placeholder="/path/on/the/server"
            autoCapitalize="off"
            spellCheck={false}
            value={cwd}
            onChange={({ target }) => setCwd(target.value)}
          />
        </label>
        <datalist id="directories">
          {directories.map((directory) => (
            <option key={directory} value={directory} />
          ))}
        </datalist>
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
            {!inWorktree && <WorktreeOffer profile={profile} cwd={cwd.trim()} />}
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

function WorktreeOffer({ profile, cwd: typed }: { profile: string; cwd: string }): ReactNode {
  const cwd = useDebouncedText(typed);
  const kinds = [SessionKind.CHAT, SessionKind.SCHEDULED];
  const { data } = useRead(
    ['neighbours', profile, cwd],
    (signal) => listSessions(link, { profile, cwd, kinds }).page({}, signal),
    { enabled: cwd !== '', gcTime: 0 },
  );
  const busy = data?.sessions.find(({ activeRun, worktree }) => activeRun && !worktree);
  return (
    busy && (
      <p className="warning" role="status">
        “{titleOf(busy)}” is at work in this folder. Without a worktree, the two will change the same files.
      </p>
    )
  );
}

import { DEFAULT_ROLE } from '@coppice/protocol';
import { type ReactNode, useState } from 'react';
import { v4 as uuid } from 'uuid';
import { navigate } from 'wouter/use-browser-location';
import { link } from '../gateway/link';
import { useRead } from '../gateway/reads';
import { Dialog } from '../ui/dialog';
import { useProfile } from './profile';
import { useModels } from './use-models';

export function NewSessionDialog(): ReactNode {
  const profile = useProfile();
  const recent = useRead(['directories', profile], ({ sessions }) => sessions.listSessions({ profile }));
  const roles = useRead(['roles', profile], ({ profiles }) => profiles.listRoles({ profile })).data?.roles;
  const models = useModels(profile);
  const directories = [...new Set(recent.data?.sessions.map(({ cwd }) => cwd))];
  const [typedCwd, setCwd] = useState<string>();
  const [role, setRole] = useState(DEFAULT_ROLE);
  const [chosenModel, setModel] = useState<string>();
  const [sessionId] = useState(() => uuid());
  const cwd = typedCwd ?? directories[0] ?? '';
  const usable = models.filter(({ ready }) => ready);
  const usual = models.find(({ isDefault }) => isDefault);
  // Left unset, the profile's own choice keeps its effort.
  const model = chosenModel ?? (usual ? undefined : usable[0]?.name);

  async function create(): Promise<void> {
    const session = { profile, cwd: cwd.trim(), role, settings: { model } };
    await link.call(({ sessions }) => sessions.createSession({ sessionId, session }));
    navigate(`/sessions/${sessionId}`);
  }

  return (
    <Dialog title="New session" verb="Create" onSubmit={create}>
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
          {roles?.map(({ name, problem }) => (
            <option key={name} disabled={problem !== ''}>
              {name}
            </option>
          ))}
        </select>
      </label>
      <label>
        Model
        <select value={model ?? usual?.name} onChange={({ target }) => setModel(target.value)}>
          {models.map(({ name, ready }) => (
            <option key={name} value={name} disabled={!ready}>
              {ready ? name : `${name} (not ready)`}
            </option>
          ))}
        </select>
      </label>
      {usable.length === 1 && usable[0]?.name === 'demo' && (
        <p className="hint">
          The demo model is scripted. For a real one, save a key with <code>coppice login</code>.
        </p>
      )}
    </Dialog>
  );
}

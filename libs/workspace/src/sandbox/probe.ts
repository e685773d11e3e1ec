import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { describeError } from '@coppice/protocol';
import { describeEnding, runCommand } from '../process/command';
import type { Backend, SessionNetwork } from './backend';
import { inOrder } from './file-rules';

const PROBE_TIMEOUT_SECONDS = 30;

/** It prints one word for each thing that it could do. */
const SCRIPT = `
echo x > allowed && echo wrote
{ echo x > guarded && echo guarded; } 2>/dev/null
{ echo x > ../outside && echo outside; } 2>/dev/null
{ read -r _ < ../hidden && echo hidden; } 2>/dev/null
(: <> "/dev/tcp/127.0.0.1/$1" && echo machine) 2>/dev/null
(: <> "/dev/tcp/127.0.0.1/$2" && echo proxy) 2>/dev/null
`;

/** Has a sandboxed command try what must work and what must not. Returns what is wrong, with advice, or nothing. */
export async function probeSandbox(backend: Backend, makeFolder: () => Promise<string>): Promise<string> {
  const machine = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  let network: SessionNetwork | undefined;
  let folder: string | undefined;
  try {
    await once(machine, 'listening');
    network = await backend.openNetwork();
    folder = await realpath(await mkdtemp(join(await makeFolder(), 'probe-')));
    await tryCommand(network, folder, (machine.address() as AddressInfo).port);
    return '';
  } catch (error) {
    const failure = describeError(error).replace(/\.$/, '');
    return `The sandbox doesn't work on this machine: ${failure}. ${backend.adviceFor(failure)}`;
  } finally {
    machine.close();
    network?.close();
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

async function tryCommand(network: SessionNetwork, folder: string, machinePort: number): Promise<void> {
  const [cwd, tmp, hidden] = [join(folder, 'project'), join(folder, 'tmp'), join(folder, 'hidden')];
  await Promise.all([mkdir(cwd), mkdir(tmp), writeFile(hidden, 'x\n')]);
  await writeFile(join(cwd, 'guarded'), '');
  const rules = inOrder([
    { path: folder, access: 'read' },
    { path: cwd, access: 'write' },
    { path: join(cwd, 'guarded'), access: 'read' },
    { path: hidden, access: 'none' },
  ]);
  const proxy = (await network.listen(0)).on('connection', (socket) => socket.destroy());
  const proxyPort = (proxy.address() as AddressInfo).port;
  let output = '';
  const ending = await runCommand({
    // The two loopbacks choose their ports independently, so both may get the same one.
    argv: [
      'bash',
      '-c',
      SCRIPT,
      'probe',
      String(machinePort === proxyPort ? 0 : machinePort),
      String(proxyPort),
    ],
    cwd,
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    timeoutSeconds: PROBE_TIMEOUT_SECONDS,
    signal: new AbortController().signal,
    onOutput: (chunk) => (output += chunk.toString()),
    launch: (program) =>
      network.launch(program, { rules, projects: [cwd], userHome: folder, tmp, machineTmp: [] }),
  }).finally(() => proxy.close());
  if (output === 'wrote\nproxy\n' && !existsSync(join(folder, 'outside'))) return;
  throw new Error(`a trial command gave ${JSON.stringify(output.slice(0, 300))}. ${describeEnding(ending)}`);
}

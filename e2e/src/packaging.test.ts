import { execFile } from 'node:child_process';
import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { makeTempDir, startCluster, startFakeModel } from '@coppice/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const read = (name) => readFileSync(join(root, name), 'utf8');
const readJson = (name) => JSON.parse(read(name));

describe("installed outside the checkout from npm pack's tarball", () => {
  let cluster, model, project, installed;
  const run = (program, args, cwd = project) => promisify(execFile)(program, args, { cwd, env: cluster.env });
  const node = (...args) => run(process.execPath, args);

  beforeAll(async () => {
    model = await startFakeModel();
    // With no template, the installed copy has to make the database.
    cluster = await startCluster('embedded', { config: model.config, start: false, template: false });
    project = makeTempDir();
    installed = join(project, 'node_modules/coppice');
    const npm = (...args) => run('npm', [...args, '--offline', '--no-update-notifier']);

    const [{ filename }] = JSON.parse((await npm('pack', '--json', root)).stdout);
    // What the project depends on is linked from the checkout, so that no registry is needed.
    const linked = [...Object.keys(readJson('package.json').dependencies), '@types/node'].map((name) =>
      join(root, 'node_modules', name),
    );
    writeFileSync(join(project, 'package.json'), '{}');
    await npm(
      'install',
      '--install-links=false',
      '--ignore-scripts',
      '--no-audit',
      `./${filename}`,
      ...linked,
    );
    // Nobody here has a channel, so all of it has to work without the files that hold their code and libraries.
    for (const sign of ['ChannelRunner = class', 'GrammyError', 'apps.connections.open']) {
      const holders = readdirSync(join(root, 'dist')).filter(
        (name) => /^server.*\.js$/.test(name) && read(`dist/${name}`).includes(sign),
      );
      expect(holders).not.toEqual([]);
      for (const name of holders) rmSync(join(installed, 'dist', name), { force: true });
    }
  }, 180_000);
  afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

  test("the SDK's examples type-check and run", async () => {
    const examples = [...read('docs/develop/sdk.md').matchAll(/^```ts\n(\/\/ (\w+)\.mts\n.*?)^```$/gms)];
    expect(examples).toHaveLength(read('docs/develop/sdk.md').match(/^```ts$/gm).length);
    for (const [, code, name] of examples) writeFileSync(join(project, `${name}.mts`), code);
    const flags =
      '--strict --module nodenext --target es2022 --lib es2022 --types node --skipDefaultLibCheck --singleThreaded';
    const sources = examples.map(([, , name]) => `${name}.mts`);
    const tsc = node(join(root, 'node_modules/typescript-native/bin/tsc'), ...flags.split(' '), ...sources);
    expect(await tsc.catch((failure) => failure.stdout)).toEqual({ stdout: '', stderr: '' });

    // This home has the fake model's settings.
    symlinkSync(cluster.home, join(project, '../agent-home'));
    model.callTools([{ name: 'bash', arguments: { command: 'touch refused.txt' } }]);
    model.callTools([{ name: 'bash', arguments: { command: 'node --version' } }]);
    for (const reply of ['A recent one', 'Examples', 'Stash', 'Bin', 'Storehouse']) model.replyWith(reply);
    const printed = {};
    for (const [, , name] of examples) {
      const { stdout, stderr } = await node(`${name}.mjs`);
      printed[name] = stdout;
      if (name !== 'embed') continue;
      expect({ stderr, serving: existsSync(join(cluster.home, 'gateway.json')) }).toEqual({
        stderr: '',
        serving: false,
      });
    }
    expect(printed).toEqual({
      embed: expect.stringMatching(/^completed .*embed\.mts/s),
      approve: 'A recent one\n',
      stream: expect.stringMatching(/^\d+ userMessage\n\d+ assistantMessage\n$/),
      branch: 'Storehouse\n',
    });
    expect(JSON.stringify(model.requests[2].messages)).toMatch(/Only `node --version` is allowed.*v\d+\.\d+/);
  }, 180_000);

  test('it exports the values that it declares, and ships the protos', async () => {
    const declarations = readFileSync(join(installed, 'dist/sdk.d.ts'), 'utf8');
    const { stdout } = await node(
      '-e',
      "import('coppice').then((all) => console.log(Object.keys(all).join()))",
    );
    expect(stdout.trim().split(',')).toEqual(declarations.match(/(?<=^export declare \w+ )\w+/gm).sort());
    expect(readdirSync(join(installed, 'proto/coppice/v1'))).toEqual(
      readdirSync(join(root, 'proto/coppice/v1')),
    );
  });

  test.each(['zod', '@grpc/grpc-js', 'linkedom', 'quickjs-wasi', 'react-dom'])(
    'it ships the licence of %s',
    (name) => {
      const notices = readFileSync(join(installed, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
      const section = notices.split(/^={80}\n/m).find((each) => `\n${each}`.includes(`\n${name} `));
      expect(section).toMatch(/Permission (is hereby granted|to use)|TERMS AND CONDITIONS/);
    },
  );

  test('coppice chat runs a turn', async () => {
    writeFileSync(join(cluster.workDir, 'marker.txt'), '');
    const chat = ['chat', '--json', '--model', 'demo', 'What is in this repository?'];
    const { stdout } = await run(join(project, 'node_modules/.bin/coppice'), chat, cluster.workDir);
    expect(JSON.parse(stdout)).toMatchObject({
      outcome: 'completed',
      answer: expect.stringContaining('marker.txt'),
    });
  }, 180_000);

  test('grep finds its ripgrep', async () => {
    writeFileSync(join(cluster.workDir, 'hay.txt'), 'a needle');
    model.callTools([{ name: 'grep', arguments: { pattern: 'needle' } }]);
    model.replyWith('Found');
    await run(join(project, 'node_modules/.bin/coppice'), ['chat', 'Search'], cluster.workDir);
    expect(JSON.stringify(model.lastRequest.messages)).toContain('hay.txt:1:a needle');
  }, 180_000);

  test('coppice dashboard leads to the page and its files', async () => {
    const { stdout } = await run(join(project, 'node_modules/.bin/coppice'), ['dashboard', '--json']);
    const { url } = JSON.parse(stdout);
    const files = (await (await fetch(url)).text()).match(/dashboard-[\w-]+\.\w+/g);
    expect(files.map((name) => extname(name)).sort()).toEqual(['.css', '.js', '.svg']);
    for (const name of files)
      expect(await (await fetch(new URL(name, url))).text()).toBe(
        readFileSync(join(installed, 'dist', name), 'utf8'),
      );
  }, 180_000);

  test('a run whose code an upgrade has removed says to restart, and leaves out no image and no MCP tool', async () => {
    const chat = (...args) =>
      run(join(project, 'node_modules/.bin/coppice'), ['chat', ...args], cluster.workDir).catch(
        (failed) => failed,
      );
    const dist = join(installed, 'dist');
    const isUnloaded = (name) =>
      name.startsWith('image-worker-') ||
      (name.startsWith('server-') &&
        readFileSync(join(dist, name), 'utf8').includes('McpConnection = class'));
    for (const name of readdirSync(dist).filter(isUnloaded))
      renameSync(join(dist, name), join(project, name));
    const image = join(project, 'dot.png');
    writeFileSync(image, Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'));
    const refused = { code: 1, stderr: expect.stringContaining('was upgraded while it ran') };

    expect(await chat('--attach', image, 'look')).toMatchObject(refused);
    cluster.writeConfig({ ...model.config, mcpServers: { shop: { command: 'true' } } });
    expect(await chat('hello')).toMatchObject(refused);
  });
});

test("the package lock has each package's address in the public registry, so that it installs quickly anywhere", () => {
  const strays = Object.entries(readJson('package-lock.json').packages).filter(
    ([path, { link, inBundle, resolved }]) =>
      path.includes('node_modules/') &&
      !link &&
      !inBundle &&
      !resolved?.startsWith('https://registry.npmjs.org/'),
  );
  expect(strays.map(([path]) => path)).toEqual([]);
});

test('the Docker image has each package that the bundle leaves out', () => {
  const copied = read('deploy/Dockerfile').match(/(?<=^COPY --from=build \/source\/)node_modules\/\S+/gm);
  const { packages } = readJson('package-lock.json');
  const missing = Object.keys(readJson('package.json').dependencies)
    .flatMap((name) => [name, ...Object.keys(packages[`node_modules/${name}`].optionalDependencies ?? {})])
    .filter((name) => !copied.some((folder) => `node_modules/${name}/`.startsWith(`${folder}/`)));
  expect(missing).toEqual([]);
});

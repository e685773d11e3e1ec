import { builtinModules } from 'node:module';
import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const TESTS = ['**/*.{test,suite}.ts', '**/test-support/**', '**/test/**'];
const LIBS = ['lib', 'lib:pure'];

/** What each tag may import. The rule needs Nx's project graph, so it holds only under `npm run lint`. */
function boundaries(alsoAllowed) {
  const allowed = {
    'lib:pure': ['lib:pure'],
    lib: LIBS,
    'lib:testing': [...LIBS, 'lib:testing'],
    service: LIBS,
    app: LIBS,
    deploy: [...LIBS, 'service'],
    harness: [...LIBS, 'lib:testing', 'deploy', 'app'],
    workspace: [...LIBS, 'lib:testing'],
  };
  const depConstraints = Object.entries(allowed).map(([sourceTag, tags]) => ({
    sourceTag,
    onlyDependOnLibsWithTags: [...tags, ...alsoAllowed],
  }));
  return [
    'error',
    {
      depConstraints,
      // The tests of a library use @coppice/testing, which may itself use that library.
      ignoredCircularDependencies: [['*', '@coppice/testing']],
      // One module may load lazily what another imports at once.
      checkDynamicDependenciesExceptions: ['.*'],
    },
  ];
}

const privateKeyword = {
  selector: '[accessibility="private"]:not([kind="constructor"])',
  message: 'Write a private member as #name.',
};
const postgres = { name: 'postgres', message: 'Only the session store talks to Postgres. Ask it over gRPC.' };
const PURE_BUILTINS = ['assert', 'buffer', 'crypto', 'path', 'string_decoder', 'url', 'util'];
const ioModules = builtinModules
  .filter((name) => !PURE_BUILTINS.includes(name.split('/')[0]))
  .flatMap((name) => [name, `node:${name}`])
  .map((name) => ({ name, message: 'A pure library does no I/O. Let its caller pass the data in.' }));

/** The session store's folders, lowest first. Each may import only those before it, and none the files at the top. */
const STORE_LAYERS = ['database', 'rows', 'change', 'turn', 'features'];
const storeLayers = STORE_LAYERS.map((layer, index) => {
  const above = [...STORE_LAYERS.slice(index + 1), 'api', 'index'];
  const regex = `^(\\.\\./)+(${above.join('|')})(/|$)`;
  const message = `The store's layers import downwards only: ${STORE_LAYERS.toReversed().join(' > ')}.`;
  return {
    files: [`services/session-store/src/${layer}/**`],
    ignores: TESTS,
    rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
  };
});

/** The parts of the gateway's client that act on sessions. */
const SESSION_APIS = '/^(sessions|inputs|runs|tree|rewinds|watch|search|jobs|exports|blobs|predictions)$/';
const rawSessionCalls = [
  `:matches([callee.property.name='call'], [callee.name='PagedList']) > :function > ObjectPattern > Property[key.name=${SESSION_APIS}]`,
  `MemberExpression[property.name=${SESSION_APIS}]:matches([object.name='client'], [object.property.name='client'])`,
].map((selector) => ({
  selector,
  message: 'Apps act on sessions through @coppice/client. Add a method to SessionHandle.',
}));

const ASK_THE_HOST =
  "A project's files and programs belong to the workspace host. Ask it: see WorkspaceService.";
const PROGRAMS = '^((node:)?child_process|@coppice/workspace(/.*)?)$';
const machineModules = { regex: `${PROGRAMS}|^(node:)?fs(/promises)?$`, message: ASK_THE_HOST };
/** The two ways to load a module that `no-restricted-imports` doesn't see. */
const lateMachineImports = [
  'ImportExpression[source.value=/^((node:)?(fs|child_process)|@coppice.workspace)($|[^-])/]',
  "MemberExpression[property.name='getBuiltinModule']",
].map((selector) => ({ selector, message: ASK_THE_HOST }));
const projectAccess = [
  {
    name: '@coppice/profile',
    importNames: [
      'dotenvVariables',
      'findProjectServers',
      'isStrayLink',
      'projectFolders',
      'readMcpFile',
      'readProjectServers',
      'readProse',
      'readWhole',
      'rulesThatHoldIn',
    ],
    message: ASK_THE_HOST,
  },
];

export default defineConfig(
  globalIgnores(['dist', '.cache', '.nx', 'libs/protocol/src/generated']),
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    plugins: { '@nx': nx },
    languageOptions: { globals: globals.node },
    rules: {
      '@nx/enforce-module-boundaries': boundaries([]),
      eqeqeq: 'error',
      'no-restricted-syntax': ['error', privateKeyword],
      // Coppice strips and escapes control characters on purpose.
      'no-control-regex': 'off',
      'no-warning-comments': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: ['**/*.{test,suite}.ts', '**/test/**'],
    // The rules that need types are in .oxlintrc.json.
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    ignores: [...TESTS, '{services/session-store,libs/embedded-postgres,libs/testing,deploy,e2e,bench}/**'],
    rules: { 'no-restricted-imports': ['error', postgres] },
  },
  {
    files: ['libs/{protocol,thread}/**'],
    ignores: TESTS,
    rules: {
      'no-restricted-imports': ['error', postgres, ...ioModules],
      'no-restricted-globals': ['error', 'fetch', 'process'],
    },
  },
  storeLayers,
  {
    files: ['apps/**'],
    ignores: TESTS,
    rules: { 'no-restricted-syntax': ['error', privateKeyword, ...rawSessionCalls] },
  },
  {
    // Only the workspace host opens a project's file or starts a program.
    files: ['services/**', 'libs/execution/**'],
    ignores: [...TESTS, 'services/workspace-host/**'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { paths: projectAccess, patterns: [machineModules] },
      ],
      'no-restricted-syntax': ['error', privateKeyword, ...lateMachineImports],
    },
  },
  {
    // These two keep Coppice's own files: the rollouts in the home, and the dashboard's pages.
    files: ['services/session-store/src/features/export/rollouts.ts', 'services/gateway/src/web/pages.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { paths: projectAccess, patterns: [{ ...machineModules, regex: PROGRAMS }] },
      ],
    },
  },
  { files: ['libs/transcripts/src/html/viewer/*.js'], languageOptions: { globals: globals.browser } },
  {
    files: TESTS,
    rules: {
      '@nx/enforce-module-boundaries': boundaries(['lib:testing']),
      'no-restricted-syntax': [
        'error',
        privateKeyword,
        {
          selector:
            'MemberExpression[object.name=/^(test|it|describe)$/][property.name=/^(only|skip|todo)$/]',
          message: 'Every test runs.',
        },
      ],
    },
  },
);

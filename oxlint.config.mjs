import { builtinModules } from 'node:module';
import { ASK_THE_HOST } from './scripts/lint-plugin.mjs';

const UNTYPED_TESTS = ['**/*.{test,suite}.ts', '**/test/**'];
const TESTS = [...UNTYPED_TESTS, '**/test-support/**'];

const errors = (names) => Object.fromEntries(names.map((name) => [name, 'error']));

/** What ESLint and typescript-eslint recommend, beyond Oxlint's category `correctness`. */
const RECOMMENDED = [
  'no-array-constructor',
  'no-case-declarations',
  'no-empty',
  'no-fallthrough',
  'no-prototype-builtins',
  'no-regex-spaces',
  'no-unexpected-multiline',
  'no-useless-assignment',
  'no-var',
  'prefer-const',
  'prefer-rest-params',
  'prefer-spread',
  'preserve-caught-error',
  'typescript/ban-ts-comment',
  'typescript/no-empty-object-type',
  'typescript/no-explicit-any',
  'typescript/no-namespace',
  'typescript/no-require-imports',
  'typescript/no-unnecessary-type-constraint',
  'typescript/no-unsafe-function-type',
];

const NEED_TYPES = [
  'typescript/await-thenable',
  'typescript/no-array-delete',
  'typescript/no-base-to-string',
  'typescript/no-duplicate-type-constituents',
  'typescript/no-floating-promises',
  'typescript/no-for-in-array',
  'typescript/no-implied-eval',
  'typescript/no-misused-promises',
  'typescript/no-redundant-type-constituents',
  'typescript/no-unnecessary-type-assertion',
  'typescript/no-unsafe-argument',
  'typescript/no-unsafe-assignment',
  'typescript/no-unsafe-call',
  'typescript/no-unsafe-enum-comparison',
  'typescript/no-unsafe-member-access',
  'typescript/no-unsafe-return',
  'typescript/no-unsafe-unary-minus',
  'typescript/only-throw-error',
  'typescript/prefer-promise-reject-errors',
  'typescript/restrict-plus-operands',
  'typescript/restrict-template-expressions',
  'typescript/switch-exhaustiveness-check',
  'typescript/unbound-method',
];

/** In `correctness`, but Coppice does these on purpose: it strips control characters, for one. */
const UNWANTED = [
  'no-control-regex',
  'typescript/no-meaningless-void-operator',
  'typescript/no-misused-spread',
  'typescript/no-useless-default-assignment',
  'typescript/require-array-sort-compare',
];

const postgres = { name: 'postgres', message: 'Only the session store talks to Postgres. Ask it over gRPC.' };
const PURE_BUILTINS = ['assert', 'buffer', 'crypto', 'path', 'string_decoder', 'url', 'util'];
const ioModules = builtinModules
  .filter((name) => !PURE_BUILTINS.includes(name.split('/')[0]))
  .flatMap((name) => [name, `node:${name}`])
  .map((name) => ({ name, message: 'A pure library does no I/O. Let its caller pass the data in.' }));

const PROGRAMS = '^((node:)?child_process|@coppice/workspace(/.*)?)$';
const programModules = { regex: PROGRAMS, message: ASK_THE_HOST };
const machineModules = { regex: `${PROGRAMS}|^(node:)?fs(/promises)?$`, message: ASK_THE_HOST };
const projectAccess = {
  name: '@coppice/profile',
  importNames: [
    'dotenvVariables',
    'findHookFiles',
    'findProjectRoot',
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
};

/** The session store's folders, lowest first. Each may import only those before it, and none the files at the top. */
const STORE_LAYERS = ['database', 'rows', 'change', 'turn', 'features'];

function layersAbove(layer) {
  const above = [...STORE_LAYERS.slice(STORE_LAYERS.indexOf(layer) + 1), 'api', 'index'];
  return {
    regex: `^(\\.\\./)+(${above.join('|')})(/|$)`,
    message: `The store's layers import downwards only: ${STORE_LAYERS.toReversed().join(' > ')}.`,
  };
}

/** Of those that match a file, only the last holds, so each names all that its files may not import. */
function restrictImports(files, paths, patterns = []) {
  return { files, excludeFiles: TESTS, rules: { 'no-restricted-imports': ['error', { paths, patterns }] } };
}

const STORE = 'services/session-store';
const restrictedImports = [
  restrictImports(['**'], [postgres]),
  restrictImports(['{libs/embedded-postgres,libs/testing,deploy,e2e,bench}/**'], []),
  restrictImports(['libs/{protocol,thread}/**'], [postgres, ...ioModules]),
  restrictImports(['services/**', 'libs/execution/**'], [postgres, projectAccess], [machineModules]),
  restrictImports(['services/workspace-host/**'], [postgres]),
  restrictImports([`${STORE}/**`], [projectAccess], [machineModules]),
  ...STORE_LAYERS.map((layer) =>
    restrictImports([`${STORE}/src/${layer}/**`], [projectAccess], [machineModules, layersAbove(layer)]),
  ),
  // These two keep Coppice's own files: the rollouts in the home, and the dashboard's pages.
  restrictImports(
    [`${STORE}/src/features/export/rollouts.ts`],
    [projectAccess],
    [programModules, layersAbove('features')],
  ),
  restrictImports(['services/gateway/src/web/pages.ts'], [postgres, projectAccess], [programModules]),
];

export default {
  plugins: ['typescript'],
  jsPlugins: ['./scripts/lint-plugin.mjs'],
  categories: { correctness: 'error' },
  env: { builtin: true, node: true },
  ignorePatterns: ['libs/protocol/src/generated'],
  rules: {
    ...errors(RECOMMENDED),
    // Most tests have no type annotations.
    ...Object.fromEntries([...NEED_TYPES, ...UNWANTED].map((name) => [name, 'off'])),
    'coppice/hash-private': 'error',
    eqeqeq: 'error',
    'no-warning-comments': 'error',
    'no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
  },
  overrides: [
    { files: ['**/*.{js,mjs,cjs}'], rules: errors(['no-redeclare', 'no-undef']) },
    // CommonJS starts sooner.
    { files: ['bin/*.js'], rules: { 'typescript/no-require-imports': 'off' } },
    { files: ['libs/transcripts/src/html/viewer/*.js'], env: { browser: true } },
    {
      files: ['**/*.{ts,tsx}'],
      excludeFiles: UNTYPED_TESTS,
      rules: {
        ...errors(NEED_TYPES),
        'typescript/explicit-function-return-type': ['error', { allowExpressions: true }],
      },
    },
    ...restrictedImports,
    {
      files: ['libs/{protocol,thread}/**'],
      excludeFiles: TESTS,
      rules: { 'no-restricted-globals': ['error', 'fetch', 'process'] },
    },
    { files: ['apps/**'], excludeFiles: TESTS, rules: errors(['coppice/no-raw-session-calls']) },
    {
      files: ['services/**', 'libs/execution/**'],
      excludeFiles: [...TESTS, 'services/workspace-host/**'],
      rules: errors(['coppice/no-late-machine-imports']),
    },
    { files: TESTS, rules: errors(['coppice/every-test-runs']) },
  ],
};

import { Option } from 'commander';
import { nonEmpty, parseAmount, wholeNumberParser } from './flags';
import type { CommandSpec } from './grammar';

/** The commands that set an installation up and look after it. */
const serverHostOption = (): Option =>
  new Option('--server-host', "for a setting that each host has: the server's own host is meant");

export const installationCommands = (): CommandSpec[] => [
  {
    usage: 'dashboard [id]',
    summary: 'open the sessions, or one of them, in a browser',
    details: 'It prints a link that signs one browser in, with the token that this command uses.',
    options: [new Option('--no-open', 'only print the link')],
    load: async () => (await import('../commands/dashboard')).run,
  },
  {
    usage: 'login [provider]',
    summary: "save a provider's API key in the profile, or sign in",
    details: `The key is asked for without being shown, or read from stdin. It is never an argument.
With a server, it is saved there, for everyone who uses the profile.

\`login chatgpt\` signs in with the browser, so that OpenAI's models use your ChatGPT plan.
\`login openrouter --browser\` gets a key from OpenRouter in the same way.
\`login codex\` adds the ChatGPT account that Codex is signed in to, for predictions.`,
    options: [
      new Option('--list', 'show which providers have a key, and from where').conflicts('remove'),
      new Option('--remove', "delete the provider's saved key, or sign out of chatgpt"),
      new Option('--browser', 'openai, openrouter: sign in with the browser').conflicts('list'),
      new Option('--new-account', 'chatgpt: sign in to another account or workspace').conflicts([
        'list',
        'remove',
      ]),
      new Option('--from <file>', "codex: Codex's auth.json, if it isn't in its usual place")
        .argParser(nonEmpty)
        .conflicts(['list', 'remove']),
      new Option('--account <id>', 'codex: remove only this account').argParser(nonEmpty),
    ],
    load: async () => (await import('../commands/login')).run,
  },
  {
    usage: 'models [words...]',
    summary: "list the profile's models, or search the catalogue, with window and price",
    details: `With words, it finds each model whose name has them all, as in \`coppice models sonnet 5.5\`.
Your own servers are asked for their models. No hosted provider is contacted.
--model also takes any other provider/model.`,
    load: async () => (await import('../commands/models')).run,
  },
  {
    usage: 'config',
    summary: "read and change the profile's config.yml",
    details: `A key is a path with dots, as in retry.maxRetries. A value is YAML.
With a server, these are the server's settings. --local means this machine's.`,
    subcommands: [
      {
        usage: 'path',
        summary: "print the file's path",
        load: async () => (await import('../commands/config')).showConfigPath,
      },
      {
        usage: 'show',
        summary: 'print every setting, with defaults',
        load: async () => (await import('../commands/config')).printConfig,
      },
      {
        usage: 'get <key>',
        summary: 'print one setting',
        options: [serverHostOption()],
        load: async () => (await import('../commands/config')).getConfig,
      },
      {
        usage: 'set <key> <value>',
        summary: 'change one setting',
        options: [serverHostOption()],
        load: async () => (await import('../commands/config')).setConfig,
      },
      {
        usage: 'unset <key>',
        summary: 'go back to its default',
        options: [serverHostOption()],
        load: async () => (await import('../commands/config')).unsetConfig,
      },
      {
        usage: 'check',
        summary: 'check the file for mistakes',
        load: async () => (await import('../commands/config')).checkConfig,
      },
      {
        usage: 'init-xdg',
        summary: 'move ~/.coppice into the XDG config, data and state folders',
        details: 'Stop the gateway first. The home moves whole or not at all.',
        load: async () => (await import('../commands/init-xdg')).initXdg,
      },
    ],
  },
  {
    usage: 'doctor',
    summary: 'check the installation, and say what to mend',
    details: `Without --online it starts nothing, and contacts no hosted provider.
With it, the gateway sends the model one small request with a tool, which the provider bills.`,
    options: [
      new Option('--online', 'also try the model with one real request'),
      new Option('-m, --model <model>', "with --online: the model to try (default: the profile's)").argParser(
        nonEmpty,
      ),
    ],
    load: async () => (await import('../commands/doctor')).run,
  },
  {
    usage: 'gateway',
    summary: 'start, stop or look at the background process',
    subcommands: [
      {
        usage: 'start',
        summary: 'start it, if it is not running',
        load: async () => (await import('../commands/gateway')).startGateway,
      },
      {
        usage: 'stop',
        summary: 'stop it; unfinished runs go on at the next start',
        load: async () => (await import('../commands/gateway')).stopHomeGateway,
      },
      {
        usage: 'status',
        summary: 'show it and its services',
        load: async () => (await import('../commands/gateway')).showGatewayStatus,
      },
      {
        usage: 'install',
        summary: 'start it at login, so that schedules outlive a reboot',
        details:
          'It writes a systemd user unit, or on macOS a launchd agent, for this home. No key is written.',
        load: async () => (await import('../commands/gateway-install')).install,
      },
      {
        usage: 'uninstall',
        summary: 'no longer start it at login; one that runs goes on',
        load: async () => (await import('../commands/gateway-install')).uninstall,
      },
    ],
  },
  {
    usage: 'gc',
    summary: 'free unused storage and archive cold sessions; it removes none',
    options: [
      new Option('--apply', 'do it; without this, only report'),
      new Option(
        '--write-grace-minutes <n>',
        'leave what is newer than this (default: 5, least: 1)',
      ).argParser(parseAmount),
      new Option('--cold-archive-after-days <n>', 'archive only what is older (default: 30)').argParser(
        parseAmount,
      ),
      new Option('--retain-newest-global <n>', "keep a profile's newest listed (default: 20)").argParser(
        wholeNumberParser(0),
      ),
      new Option('--retain-newest-per-cwd <n>', "and each directory's (default: 10)").argParser(
        wholeNumberParser(0),
      ),
    ],
    load: async () => (await import('../commands/gc')).run,
  },
  {
    usage: 'serve <name>',
    summary: 'run a service in the foreground; embedded or stack runs all',
    load: async () => (await import('../commands/serve')).run,
  },
];

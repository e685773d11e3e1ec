import { expect, test } from 'vitest';
import { classifyNames, classifyPath } from './classify';

const known = {
  userHomes: ['/home/me'],
  ownPaths: ['/home/me/.coppice', '/xdg/config/coppice', '/home/me/dotfiles/rules.yml'],
};
const absolute = (path) => (/^[/~]/.test(path) ? path.replace(/^~/, '/home/me') : `/home/me/shop/${path}`);

test.each([
  [
    'ordinary',
    `src/env.ts src/secrets.ts keys.yml locales/auth.json package.json AGENTS.md .gitignore .github/CODEOWNERS
     .env.example .env.local.sample example.env .ENV.Template .env.d.ts secrets.example.yml ~/.ssh/id_rsa.pub
     .env/ .env/lib/site.py bin/run .coppice/prompts/fix.md .claude/worktrees/a/b.ts .vscode/extensions.json
     ~/.coppice-notes ~/dotfiles/other.yml ~ /`,
  ],
  [
    'secret',
    `.env .ENV web/.env.local .env.production.bak .env~ prod.env example/.env dist/.env tls/server.key id_ed25519
     terraform.tfstate ~/.ssh ~/.ssh/ ~/.ssh/config ~/.aws/credentials ~/.npmrc ~/.zsh_history ~/.codex/auth.json
     /xdg/config/gh/hosts.yml /proc/1/environ /copy/profiles/default/keys.yml ~/.coppice/profiles/a/skills/b/.env`,
  ],
  [
    'autorun',
    `.git sub/.GIT/config .husky/pre-commit .envrc .vscode/tasks.json .claude/settings.json .npmrc .mcp.json
     .claude/settings.local.json web/.MCP.json ~/.bashrc ~/bin/ls ~/.coppice/profiles/a/skills/b/SKILL.md`,
  ],
  [
    'own',
    `~/.coppice ~/.coppice/ ~/.Coppice/token ~/.coppice/profiles/a/approvals.yml ~/.coppice/profiles/skills/keys.yml
     /xdg/config/coppice/profiles/a/config.yml ~/.coppice/.env.example ~/dotfiles/rules.yml`,
  ],
])('%s paths', (expected, text) => {
  const paths = text.split(/\s+/);
  expect(paths.map((path) => [path, classifyPath(absolute(path), known)])).toEqual(
    paths.map((path) => [path, expected]),
  );
});

test('a file with two names has the stricter class', () => {
  expect(classifyNames(['/a/.env.example', '/a/.env'], known)).toBe('secret');
  expect(classifyNames(['/a/.envrc', '/home/me/.coppice/token'], known)).toBe('own');
});

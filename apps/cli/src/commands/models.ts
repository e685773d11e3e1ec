import { pages } from '@coppice/client';
import type { ModelChoice } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { openGateway } from '../gateway';
import { table } from '../render/table';
import { tokens } from '../render/words';

export async function run(cli: Cli): Promise<Report> {
  const link = await openGateway(cli);
  const request = { profile: cli.profile, environment: link.environment };
  const models: ModelChoice[] = [];
  for await (const page of pages(link, ({ profiles }, cursor) => profiles.listModels({ ...request, cursor })))
    models.push(...page.models);
  return {
    json: { models: models.map(modelJson) },
    lines: table(['MODEL', 'WINDOW', 'READY', 'NOTES'], models.map(modelRow)),
  };
}

function modelJson(model: ModelChoice): object {
  return { ...model, contextWindow: model.contextWindow || null, problem: model.problem || null };
}

function modelRow({ name, contextWindow, ready, isDefault, members, problem }: ModelChoice): string[] {
  const notes = [isDefault && 'The default.', members.length > 0 && `Tries ${members.join(', ')}.`, problem];
  return [
    name,
    contextWindow ? tokens(contextWindow) : '',
    ready ? 'yes' : 'no',
    notes.filter(Boolean).join(' '),
  ];
}

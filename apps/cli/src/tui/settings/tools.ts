import type { SessionTool } from '@coppice/protocol';
import { textMatcher, toolChoiceOf } from '@coppice/thread';
import { parseTools, type ToolChoice } from '../../program/flags';
import { toolsText } from '../../render/settings';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { pick } from '../picker/picker';

export async function switchTools(tui: TuiContext, typed: string): Promise<void> {
  // Only a stored session's tools can be listed or checked.
  const { id: sessionId } = await tui.current.stored();
  const toolChoice = typed ? parseTools(typed) : await tickTools(tui, sessionId);
  if (!toolChoice) return;
  await tui.current.configure({ toolChoice });
  const tools = toolChoice.$case === 'tools' ? toolChoice.tools : undefined;
  tui.notice(styled('dim', `This session's tools: ${toolsText({ tools })}.`));
}

/** Undefined if the user leaves them as they were. */
async function tickTools(tui: TuiContext, sessionId: string): Promise<ToolChoice | undefined> {
  const { tools } = await tui.link.call(({ setup }) => setup.listTools({ sessionId }));
  let ticked = new Set(tools.flatMap(({ name, chosen }) => (chosen ? name : [])));
  const hasAll = (): boolean => ticked.size === tools.length;
  return pick<SessionTool, ToolChoice>(tui, {
    title: () => `Tools · ${ticked.size} of ${tools.length}`,
    read: (query) => {
      const matches = textMatcher(query);
      return [{ items: tools.filter(({ name }) => matches(name)), hasMore: false }];
    },
    keyOf: ({ name }) => name,
    row: ({ name }) => ({ text: `[${ticked.has(name) ? 'x' : ' '}] ${name}` }),
    details: ({ summary }) => [styled('dim', summary)],
    actions: [
      {
        key: 'app.tools.toggle',
        hint: () => 'tick',
        run: ({ listing: { selected } }) => {
          if (selected && !ticked.delete(selected.name)) ticked.add(selected.name);
        },
      },
      {
        key: 'app.tools.toggleAll',
        hint: () => (hasAll() ? 'none' : 'all'),
        run: () => void (ticked = new Set(hasAll() ? [] : tools.map(({ name }) => name))),
      },
      {
        key: 'tui.select.confirm',
        hint: () => 'save',
        run: ({ close }) => close(toolChoiceOf(tools, ticked)),
      },
    ],
  });
}

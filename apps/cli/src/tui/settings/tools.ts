import type { SessionTool, ToolSet } from '@coppice/protocol';
import { textMatcher, toolChoiceOf } from '@coppice/thread';
import { parseTools, type ToolChoice } from '../../program/flags';
import { toolsText } from '../../render/settings';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { pick } from '../picker/picker';

export async function switchTools(tui: TuiContext, typed: string): Promise<void> {
  const toolChoice = typed ? parseTools(typed) : await tickTools(tui);
  if (!toolChoice) return;
  // A mistake shouldn't wait for the first prompt, which is when a new session's settings are checked.
  if (typed && !tui.current.session) await listTools(tui, toolChoice);
  await tui.current.configure({ toolChoice });
  tui.notice(styled('dim', `This session's tools: ${toolsText({ tools: toolsOf(toolChoice) })}.`));
}

function toolsOf(choice: ToolChoice | undefined): ToolSet | undefined {
  return choice?.$case === 'tools' ? choice.tools : undefined;
}

/** The session's, or those of one to come with this choice. */
async function listTools(
  { link, current }: TuiContext,
  choice: ToolChoice | undefined,
): Promise<SessionTool[]> {
  const { session, profile } = current;
  const request = session ? { sessionId: session.id } : { profile, tools: toolsOf(choice) };
  return (await link.call(({ setup }) => setup.listTools(request))).tools;
}

/** Undefined if the user leaves them as they were. */
async function tickTools(tui: TuiContext): Promise<ToolChoice | undefined> {
  const tools = await listTools(tui, tui.current.upcoming.settings?.toolChoice);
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

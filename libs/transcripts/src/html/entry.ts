import { type Html, html, renderCode, renderMarkdown, showControls } from '@coppice/markup';
import type { Entry, ReplyPart } from '@coppice/protocol';
import {
  isWaking,
  kindName,
  onlyCallsTools,
  presentEntry,
  previewOf,
  roleOf,
  type SessionCreator,
  summaryText,
} from '@coppice/thread';
import { renderAttachments } from './attachments';
import { folded, renderCall, renderResult } from './calls';

/** A template stays out of the document until the page's script shows it, so a long session opens quickly. */
export function renderEntry(entry: Entry, session?: SessionCreator): Html {
  const { id, parentId, createdAt, body } = entry;
  const kind = body?.kind;
  const facts = {
    id,
    parentId,
    at: createdAt,
    kind: isWaking(body) ? 'waking' : kindName(body),
    role: roleOf(body),
    preview: previewOf(body),
    isToolWork: kind?.$case === 'toolResult' || (body && onlyCallsTools(body)) || undefined,
    model: kind?.$case === 'assistantMessage' ? kind.assistantMessage.model : undefined,
    label: kind?.$case === 'label' ? kind.label : undefined,
    exclusion: kind?.$case === 'exclusion' ? { ...kind.exclusion, replacement: undefined } : undefined,
  };
  // The script shows these as text, which a control could still hide or reorder.
  const json = JSON.stringify(facts, (_key, value: unknown) =>
    typeof value === 'string' ? showControls(value) : value,
  );
  return html`<template data-entry="${json}">${renderBody(entry, session)}</template>`;
}

function renderBody(entry: Entry, session: SessionCreator | undefined): Html {
  const shown = presentEntry(entry, undefined, session);
  const kind = entry.body?.kind;
  switch (shown.type) {
    case 'prompt':
      return html`${shown.author !== '' && remark(shown.author)}${renderMarkdown(shown.text)}${renderAttachments(shown.attachments)}`;
    case 'reply': {
      // An imported reply can alternate text and calls, so its parts keep their order.
      const parts = kind?.$case === 'assistantMessage' ? kind.assistantMessage.parts : [];
      const ending = shown.ending && html`<p class="remark trouble">${shown.ending.text}</p>`;
      return html`${parts.map(renderPart)}${ending}`;
    }
    case 'result':
      return renderResult(shown);
    case 'answer':
      return remark([shown.verdict, shown.comment].filter(Boolean).join(': '));
    case 'summary':
      return folded('summary', shown.title, renderMarkdown(summaryText(shown)));
    case 'note': {
      const summary = `${shown.preview} ${shown.remark}`.trimEnd();
      const whole = shown.isCommand ? `${shown.title}\n${shown.text}` : shown.text;
      return html`${folded('output', summary, renderCode(whole))}${renderAttachments(shown.attachments)}`;
    }
    case 'plan':
      return folded('summary', shown.title, renderMarkdown(shown.text));
    case 'settings':
    case 'stop':
    case 'move':
    case 'notice':
      return remark(shown.text);
    case 'hidden': {
      // An export is a full record, so it also has the imported lines that clients leave out.
      const line = kind?.$case === 'foreignRecord' ? Buffer.from(kind.foreignRecord.line).toString() : '';
      return line ? folded('output', previewOf(entry.body), renderCode(line, 'json')) : html``;
    }
  }
}

function remark(text: string): Html {
  return html`<p class="remark">${text}</p>`;
}

function renderPart({ part }: ReplyPart): Html | false {
  switch (part?.$case) {
    case 'text':
      return renderMarkdown(part.text);
    case 'reasoning':
      return part.reasoning.trim() !== '' && folded('reasoning', 'Reasoning', renderMarkdown(part.reasoning));
    case 'toolCall':
      return renderCall(part.toolCall);
    case undefined:
      return false;
  }
}

import { createHash } from 'node:crypto';
import { type Html, html } from '@coppice/markup';
import { type Entry, EntryCounts, required, type Session } from '@coppice/protocol';
import { personAndHost, shownBlobsOf } from '@coppice/thread';
import { shortId } from '@coppice/thread/words';
import { renderEntry } from './entry';
import { SCRIPT, STYLE } from './viewer/assets';

const hashOf = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

/** Only the page's own script and style apply, and it can fetch nothing. */
const POLICY = `default-src 'none'; script-src ${hashOf(SCRIPT)}; style-src ${hashOf(STYLE)}; img-src blob:; base-uri 'none'; form-action 'none'`;

/** One file that shows a session, a piece at a time. The entries come oldest first. */
export async function* htmlPage(
  session: Session,
  entries: AsyncIterable<Entry>,
  readBlob: (sha256: string) => Promise<Buffer>,
): AsyncGenerator<string> {
  const title = session.title || `Session ${shortId(session.id)}`;
  yield `<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
${String(html`<title>${title}</title>`)}
<style>${STYLE}</style>
</head><body>
${String(renderFrame(session, title))}
`;
  const written = new Set<string>();
  for await (const entry of entries) {
    yield `${String(renderEntry(entry, session))}\n`;
    for (const sha256 of shownBlobsOf(required(entry.body, "the entry's body"))) {
      if (written.has(sha256)) continue;
      written.add(sha256);
      const base64 = (await readBlob(sha256)).toString('base64');
      yield `${String(html`<template id="blob-${sha256}">${base64}</template>`)}\n`;
    }
  }
  yield `<script type="module">${SCRIPT}</script>\n</body></html>\n`;
}

function renderFrame(session: Session, title: string): Html {
  const { id, cwd, leafId, createdAt, counts, goal } = session;
  const { userMessages, toolCalls } = EntryCounts.create(counts);
  const counted = (count: number, thing: string): string =>
    `${count.toLocaleString('en')} ${thing}${count === 1 ? '' : 's'}`;
  const about = [
    personAndHost(session),
    cwd,
    createdAt?.toISOString().slice(0, 10),
    counted(userMessages, 'prompt'),
    counted(toolCalls, 'tool call'),
    shortId(id),
  ];
  return html`<header id="top">
      <div>
        <h1>${title}</h1>
        <p>${about.filter(Boolean).join(' · ')}</p>
        ${goal && html`<p id="goal" tabindex="0"><b>${goal.paused ? 'Paused goal' : 'Goal'}:</b> ${goal.text}</p>`}
      </div>
      <button id="sidebar" aria-pressed="false">Tree</button>
      <button id="unfold" aria-pressed="false">Unfold all</button>
      <button id="theme">Theme</button>
    </header>
    <nav aria-label="Tree">
      <div id="controls">
        <input
          id="search"
          type="search"
          placeholder="Search every branch  ( / )"
          aria-label="Search every branch"
        />
        <select id="filter" aria-label="Which entries to list">
          <option value="conversation">Conversation</option>
          <option value="tools">With tools</option>
          <option value="prompts">Prompts</option>
          <option value="labelled">Labelled</option>
          <option value="all">Everything</option>
        </select>
        <output id="count"></output>
      </div>
      <div id="tree"><div id="rows"></div></div>
    </nav>
    <main id="thread" data-leaf="${leafId}" tabindex="-1">
      <noscript>This page needs JavaScript to show the session.</noscript>
    </main>`;
}

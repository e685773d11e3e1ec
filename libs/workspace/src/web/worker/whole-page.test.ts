import { expect, test } from 'vitest';
import { wholePage } from './whole-page';

test.each([
  [
    'positioned text is kept',
    '<div style="position:absolute"><p>A</p></div><p style="position: fixed">B</p>',
    'A\n\nB',
  ],
  ['text after an open svg is kept', '<svg><title>Icon</title><path d="M0"/><p>A</p>', 'A'],
  ['menus are dropped', '<nav><ul><li>Home</li></ul></nav><p>A</p><footer><p>Legal</p></footer>', 'A'],
  [
    'hidden text is dropped',
    '<p hidden>A</p><p style="top:0; DISPLAY : none"><b>B</b></p><p hidden="until-found">C</p>',
    'C',
  ],
  [
    'links follow the base',
    '<base target="_top" href="/docs/"><a href="api">A</a>',
    '[A](http://site.test/docs/api)',
  ],
  ['a bad base is ignored', '<base href="http://["><a href="api">A</a>', '[A](http://site.test/a/api)'],
])('%s', (_name, html, markdown) => {
  expect(wholePage(html, 'http://site.test/a/page').trim()).toBe(markdown);
});

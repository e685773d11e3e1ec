import type { KeyboardEvent } from 'react';

const STEPS: Partial<Record<string, number>> = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20 };

/** For a long list that is one stop for Tab: the arrow keys move among its controls. */
export function moveFocus(event: KeyboardEvent<HTMLElement>, selector: string): void {
  const step = STEPS[event.key];
  if (!step) return;
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
  const index = stops.findIndex((stop) => stop === event.target);
  if (index < 0) return;
  event.preventDefault();
  stops[Math.max(Math.min(index + step, stops.length - 1), 0)]?.focus();
}

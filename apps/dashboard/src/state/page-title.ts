import { useEffect } from 'react';
import { Cell } from './cell';

export const waitingCount = new Cell(0);
const subject = new Cell('');

for (const cell of [waitingCount, subject])
  cell.subscribe(() => {
    const count = waitingCount.get() > 0 ? `(${waitingCount.get()}) ` : '';
    document.title = count + [subject.get(), 'Coppice'].filter(Boolean).join(' · ');
  });

export function usePageTitle(title: string): void {
  useEffect(() => {
    subject.set(title);
    return () => subject.set('');
  }, [title]);
}

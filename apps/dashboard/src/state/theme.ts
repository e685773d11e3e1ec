import { stored } from './stored';

export const theme = stored<'system' | 'light' | 'dark'>('theme', 'system');

export function followTheme(): void {
  const apply = (): void => document.documentElement.setAttribute('data-theme', theme.get());
  apply();
  theme.subscribe(apply);
}

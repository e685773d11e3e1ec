import type { Migration } from '../database/migrate';
import { sessions } from './001-sessions';

/** Append only: a released migration never changes. */
export const MIGRATIONS: readonly Migration[] = [sessions];

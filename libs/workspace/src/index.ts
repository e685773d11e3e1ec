export * from './host';
export type { HostOwner } from './personal/guard';
export { Sandbox } from './sandbox/sandbox';

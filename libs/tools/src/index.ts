export { createToolbox } from './toolbox';
export * from './toolbox-contract';

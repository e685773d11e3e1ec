export * from './toolbox-contract';

// A split bundle gives a dynamic import of a CommonJS package only its default export. This module has names.
export { NodeSDK } from '@opentelemetry/sdk-node';

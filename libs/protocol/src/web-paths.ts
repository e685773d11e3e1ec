/** A browser calls a method by opening a WebSocket at this, followed by the method's gRPC path. */
export const WEB_API_PATH = '/coppice-api';
export const SIGN_IN_PATH = `${WEB_API_PATH}/sign-in`;

import { BlobServiceDefinition } from '@coppice/protocol';
import { publicApi } from './bind-public';

export const blobApi = publicApi(BlobServiceDefinition, {
  putBlob: (call, requests) => call.blobs.putBlob(requests, call.asCaller),
  getBlob: (call, request) => call.blobs.getBlob(request, call.asCaller),
});

import { BlobServiceDefinition, type PutBlobRequest } from '@coppice/protocol';
import { checkCommonFields } from '../validation/common-fields';
import { publicApi } from './bind-public';

export const blobApi = publicApi(BlobServiceDefinition, {
  putBlob: (call, requests) => call.blobs.putBlob(checked(requests), call.asCaller),
  getBlob: (call, request) => call.blobs.getBlob(request, call.asCaller),
});

async function* checked(requests: AsyncIterable<PutBlobRequest>): AsyncIterable<PutBlobRequest> {
  for await (const request of requests) yield checkCommonFields(request);
}

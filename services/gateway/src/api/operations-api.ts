import { OperationsServiceDefinition } from '@coppice/protocol';
import { requireAllProfiles } from '../auth/authorize';
import { publicApi } from './bind-public';

export const operationsApi = publicApi(OperationsServiceDefinition, {
  listWork: (call, request) => call.operations.listWork(request, call.asCaller),
  getSpend: (call, request) => call.operations.getSpend(request, call.asCaller),

  getStorage(call, request) {
    requireAllProfiles(call.caller, 'see the storage, which they all share');
    return call.operations.getStorage(request, call.asCaller);
  },
});

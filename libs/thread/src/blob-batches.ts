const BATCH_BYTES = 8 * 1024 * 1024;
const BATCH_ITEMS = 200;

/** Groups what is read or stored together, so that neither a message nor a query is large. A large item goes alone. */
export function* blobBatches<Item>(
  items: Iterable<Item>,
  bytesOf: (item: Item) => number,
  maxItems: number = BATCH_ITEMS,
): Generator<Item[]> {
  let batch: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    if (batch.length === maxItems || (batch.length > 0 && bytes + bytesOf(item) > BATCH_BYTES)) {
      yield batch;
      [batch, bytes] = [[], 0];
    }
    batch.push(item);
    bytes += bytesOf(item);
  }
  if (batch.length > 0) yield batch;
}

export function totalBytes(blobs: readonly ({ sizeBytes: number } | undefined)[]): number {
  return blobs.reduce((sum, blob) => sum + (blob?.sizeBytes ?? 0), 0);
}

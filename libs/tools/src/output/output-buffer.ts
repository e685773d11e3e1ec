/** Room for the note that stands for the dropped middle. */
const NOTE_BYTES = 128;

/** Keeps output whole up to a size, and past it the two ends, in one buffer however small the pieces are. */
export class OutputBuffer {
  private readonly halfBytes: number;
  /** The beginning, and then a ring that holds the latest bytes. */
  private store = Buffer.alloc(0);
  totalBytes = 0;

  constructor(maxBytes: number) {
    this.halfBytes = Math.floor((maxBytes - NOTE_BYTES) / 2);
  }

  get droppedBytes(): number {
    return Math.max(0, this.totalBytes - 2 * this.halfBytes);
  }

  append(chunk: Buffer): void {
    this.grow(Math.min(this.totalBytes + chunk.length, 2 * this.halfBytes));
    for (let taken = 0; taken < chunk.length;) {
      const copied = chunk.copy(this.store, this.nextOffset(), taken);
      taken += copied;
      this.totalBytes += copied;
    }
  }

  contents(): Buffer {
    if (this.droppedBytes === 0) return this.store.subarray(0, this.totalBytes);
    return Buffer.concat([
      this.store.subarray(0, this.halfBytes),
      Buffer.from(`\n[${this.droppedBytes} bytes weren't kept.]\n`),
      this.store.subarray(this.nextOffset()),
      this.store.subarray(this.halfBytes, this.nextOffset()),
    ]);
  }

  private nextOffset(): number {
    if (this.totalBytes < this.halfBytes) return this.totalBytes;
    return this.halfBytes + (this.totalBytes % this.halfBytes);
  }

  private grow(neededBytes: number): void {
    if (neededBytes <= this.store.length) return;
    const larger = Buffer.alloc(Math.min(2 * neededBytes, 2 * this.halfBytes));
    this.store.copy(larger);
    this.store = larger;
  }
}

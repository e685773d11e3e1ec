import { JPEG_TURBO_BASE64 } from './assets';

/** libjpeg-turbo's TurboJPEG API. The package's own wrapper can only decode at full size. */
interface TurboJpeg {
  readonly memory: { readonly buffer: ArrayBuffer };
  malloc(sizeBytes: number): number;
  tjInitDecompress(): number;
  tjDecompressHeader3(handle: number, input: number, inputBytes: number, ...results: number[]): number;
  tjDecompress2(
    handle: number,
    input: number,
    inputBytes: number,
    output: number,
    ...shape: number[]
  ): number;
}

/** TypeScript has these types only among the DOM's. */
declare const WebAssembly: {
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: TurboJpeg };
};

export interface Bitmap {
  readonly width: number;
  readonly height: number;
  readonly data: Buffer;
}

const RGBA_PIXELS = 7;
const CMYK_PIXELS = 11;
/** CMYK and YCCK, which the library doesn't turn into RGB. */
const PRINT_COLOR_SPACES = [3, 4];
const START_OF_SCAN = Buffer.from([0xff, 0xda]);
const END_OF_IMAGE = Buffer.from([0xff, 0xd9]);

function damaged(): never {
  throw new Error('The JPEG is damaged');
}

/** The library leaves by `longjmp` on a fatal error. It has no environment and no files. */
const IMPORTS = {
  env: { setjmp: () => 0, longjmp: damaged },
  wasi_snapshot_preview1: {
    environ_sizes_get: () => 0,
    ...Object.fromEntries(
      ['environ_get', 'proc_exit', 'fd_close', 'fd_seek', 'fd_write'].map((name) => [name, damaged]),
    ),
  },
};
const library = new WebAssembly.Module(Buffer.from(JPEG_TURBO_BASE64, 'base64'));

/** Decodes at the fewest eighths of its size that leave the longer side that long, so it is never in memory whole. */
export function decodeReducedJpeg(bytes: Buffer, sidePixels: number): Bitmap {
  // An instance's memory never shrinks, so each image has its own, and nothing in it needs freeing.
  const turbo = new WebAssembly.Instance(library, IMPORTS).exports;
  const allocate = (sizeBytes: number): number => turbo.malloc(sizeBytes) || damaged();
  const [handle, input, header] = [turbo.tjInitDecompress(), allocate(bytes.length), allocate(16)];
  new Uint8Array(turbo.memory.buffer).set(bytes, input);
  turbo.tjDecompressHeader3(handle, input, bytes.length, header, header + 4, header + 8, header + 12);
  const [fullWidth = 0, fullHeight = 0, , colorSpace = 0] = new Int32Array(turbo.memory.buffer, header, 4);
  if (fullWidth <= 0 || fullHeight <= 0) damaged();

  const scale = Math.min(1, Math.ceil((8 * sidePixels) / Math.max(fullWidth, fullHeight)) / 8);
  const [width, height] = [Math.ceil(fullWidth * scale), Math.ceil(fullHeight * scale)];
  const output = allocate(width * height * 4);
  const format = PRINT_COLOR_SPACES.includes(colorSpace) ? CMYK_PIXELS : RGBA_PIXELS;
  const status = turbo.tjDecompress2(handle, input, bytes.length, output, width, 0, height, format, 0);
  // Many cameras' files draw a harmless warning. One that is cut short draws a warning too.
  if (status !== 0 && bytes.lastIndexOf(END_OF_IMAGE) < bytes.lastIndexOf(START_OF_SCAN)) damaged();

  const data = Buffer.from(turbo.memory.buffer, output, width * height * 4);
  if (format === CMYK_PIXELS) inksToRgba(data);
  return { width, height, data };
}

/** A JPEG has its inks inverted: 255 is none. */
function inksToRgba(pixels: Buffer): void {
  for (let at = 0; at < pixels.length; at += 4) {
    const lightness = pixels.readUInt8(at + 3) / 255;
    for (let channel = at; channel < at + 3; channel++)
      pixels[channel] = pixels.readUInt8(channel) * lightness;
    pixels[at + 3] = 255;
  }
}

// The system calls that reach past namespaces and mounts, as a filter for bubblewrap's --seccomp.
import { constants } from 'node:os';

interface Abi {
  /** AUDIT_ARCH. */
  readonly id: number;
  readonly socket: number;
  readonly ioctl: number;
  /** add_key, request_key and keyctl, which reach the user's keyrings, then bpf and userfaultfd. */
  readonly missing: readonly number[];
  /** It hides its arguments from a filter, so it makes no socket at all. */
  readonly socketcall?: number;
}

/** By Node's name. A 64-bit kernel also runs 32-bit programs, so the filter has them all. */
const ABIS: Record<string, Abi> = {
  x64: { id: 0xc000003e, socket: 41, ioctl: 16, missing: [248, 249, 250, 321, 323] },
  arm64: { id: 0xc00000b7, socket: 198, ioctl: 29, missing: [217, 218, 219, 280, 282] },
  ia32: { id: 0x40000003, socket: 359, ioctl: 54, missing: [286, 287, 288, 357, 374], socketcall: 102 },
  arm: { id: 0x40000028, socket: 281, ioctl: 54, missing: [309, 310, 311, 386, 388] },
};
/** Operations that go through io_uring bypass seccomp. */
const IO_URING = [425, 426, 427];
const FIRST_X32_CALL = 0x40000000;
/** Unix, IPv4, IPv6 and netlink. Some others, such as vsock, take no notice of a network namespace. */
const SOCKET_FAMILIES = [1, 2, 10, 16];
/** TIOCSTI and TIOCLINUX, which type into a terminal. */
const TYPING = [0x5412, 0x541c];
const SOCKETCALL_SOCKET = 1;

/** Offsets in `struct seccomp_data`. An argument's is that of its low half, which is all that these calls read. */
const [CALL, ABI, FIRST_ARGUMENT, SECOND_ARGUMENT] = [0, 4, 16, 24];

type Instruction = readonly [code: number, skipIfTrue: number, skipIfFalse: number, value: number];
type Block = readonly Instruction[];

const ALLOW: Block = [[0x06, 0, 0, 0x7fff0000]];
const fail = (error: keyof typeof constants.errno): Block => [[0x06, 0, 0, 0x50000 | constants.errno[error]]];
const load = (offset: number): Block => [[0x20, 0, 0, offset]];
const ifAtLeast = (value: number, then: Block): Block => [[0x35, 0, then.length, value], ...then];
const ifOneOf = (values: readonly number[], then: Block): Block =>
  values.flatMap((value) => [[0x15, 0, then.length, value], ...then]);

/** Undefined on a processor whose calls aren't listed here. */
export const SECCOMP_FILTER: Buffer | undefined =
  process.arch in ABIS
    ? assemble([
        ...load(ABI),
        ...Object.values(ABIS).flatMap((abi) => ifOneOf([abi.id], filterFor(abi))),
        ...fail('ENOSYS'),
      ])
    : undefined;

/** An older kernel gives the same errors, so programs fall back on other calls. */
function filterFor({ socket, ioctl, missing, socketcall }: Abi): Block {
  const noFamily = fail('EAFNOSUPPORT');
  return [
    ...load(CALL),
    ...ifAtLeast(FIRST_X32_CALL, fail('ENOSYS')),
    ...ifOneOf([...missing, ...IO_URING], fail('ENOSYS')),
    ...ifOneOf([socket], [...load(FIRST_ARGUMENT), ...ifOneOf(SOCKET_FAMILIES, ALLOW), ...noFamily]),
    ...ifOneOf([ioctl], [...load(SECOND_ARGUMENT), ...ifOneOf(TYPING, fail('EPERM')), ...ALLOW]),
    ...ifOneOf(socketcall ? [socketcall] : [], [
      ...load(FIRST_ARGUMENT),
      ...ifOneOf([SOCKETCALL_SOCKET], noFamily),
    ]),
    ...ALLOW,
  ];
}

function assemble(program: Block): Buffer {
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, skipIfTrue, skipIfFalse, value], index) => {
    bytes.set([code, 0, skipIfTrue, skipIfFalse], index * 8);
    bytes.writeUInt32LE(value, index * 8 + 4);
  });
  return bytes;
}

import { closeSync, openSync, readSync } from 'node:fs';

const ELF64_LITTLE_ENDIAN = '\x7fELF\x02\x01';
const SECTION_HEADER_BYTES = 64;
const DYNAMIC_SYMBOLS = 11;
const MAX_NAMES_BYTES = 16 * 1024 * 1024;

/** The names of a shared library's dynamic symbols, each between two NUL characters. Null if it is not 64-bit ELF. */
export function dynamicSymbolNames(file: string): Buffer | null {
  const descriptor = openSync(file, 'r');
  const read = (position: number, length: number) => {
    const bytes = Buffer.alloc(length);
    readSync(descriptor, bytes, 0, length, position);
    return bytes;
  };
  try {
    const header = read(0, 64);
    if (header.toString('latin1', 0, 6) !== ELF64_LITTLE_ENDIAN) return null;
    const sections = read(header.readUInt32LE(0x28), header.readUInt16LE(0x3c) * SECTION_HEADER_BYTES);
    for (let at = 0; at < sections.length; at += SECTION_HEADER_BYTES) {
      if (sections.readUInt32LE(at + 4) !== DYNAMIC_SYMBOLS) continue;
      const names = sections.readUInt32LE(at + 0x28) * SECTION_HEADER_BYTES;
      return read(sections.readUInt32LE(names + 0x18), Math.min(MAX_NAMES_BYTES, sections.readUInt32LE(names + 0x20)));
    }
    return null;
  } finally {
    closeSync(descriptor);
  }
}

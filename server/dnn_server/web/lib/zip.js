// A folder as one ZIP file, which is how the server takes it. Pictures are packed already, so they are only stored.

import { Problem } from "./api.js";

const IS_UTF_8 = 0x800;
const MOST_BYTES = 2 ** 32 - 1;
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/** @param {[path: string, file: File][]} entries @param {string} name */
export async function zip(entries, name) {
  /** @type {BlobPart[]} */
  const files = [];
  /** @type {BlobPart[]} */
  const directory = [];
  let offset = 0;
  for (const [path, file] of entries) {
    const written = new TextEncoder().encode(path);
    if (offset + 30 + written.length + file.size > MOST_BYTES) {
      throw new Problem("the folder has over 4 GB: drop a ZIP of it, or use the dnn command", "LIMIT_EXCEEDED");
    }
    const content = new Uint8Array(await file.arrayBuffer());
    // The version, flags, method, time, date, checksum, both sizes, and the lengths of the name and of no extras.
    const about = [
      20,
      IS_UTF_8,
      0,
      0,
      33,
      ...long(crc32(content)),
      ...long(file.size),
      ...long(file.size),
      written.length,
      0,
    ];
    files.push(new Blob([words(0x4b50, 0x0403, ...about), written, content]));
    directory.push(words(0x4b50, 0x0201, 20, ...about, 0, 0, 0, 0, 0, ...long(offset)), written);
    offset += 30 + written.length + file.size;
  }
  const list = new Blob(directory);
  const count = Math.min(entries.length, 0xffff); // readers go by the directory's size
  return new File(
    [...files, list, words(0x4b50, 0x0605, 0, 0, count, count, ...long(list.size), ...long(offset), 0)],
    name,
  );
}

/** @param {number[]} values Of 16 bits each. */
function words(...values) {
  return Uint8Array.from(values.flatMap((value) => [value & 0xff, value >>> 8]));
}

/** @param {number} value */
function long(value) {
  return [value & 0xffff, value >>> 16];
}

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  let crc = ~0;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 0xff];
  return ~crc >>> 0;
}

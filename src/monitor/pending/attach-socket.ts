import { readFileSync } from 'node:fs';

/**
 * Where a monitor answers `loopscope attach`: an abstract socket, which needs no writable folder and leaves nothing
 * behind. The number is the protocol's. The asker sends the greeting, reads records, and ends its side to get the last ones.
 * Containers can share a network and a pid, so the name has the process's pid namespace too.
 */
export const attachSocketName = (pid: number, pidNamespace: string): string =>
  `loopscope-attach-1-${pid}-${pidNamespace.replace(/\D/g, '')}`;

/** Anyone can reach an abstract socket, but only the same user can read this file, which holds random addresses. */
export const greetingFor = (pid: number | 'self'): string => `${readFileSync(`/proc/${pid}/auxv`, 'base64')}\n`;

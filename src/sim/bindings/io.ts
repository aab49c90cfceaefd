import { syncBuiltinESMExports } from 'node:module';
import type { LoopscopeError } from '../../model/errors.ts';
import { type Allow, setProcessAccess } from '../host/policy.ts';
import { guardNativeWriters } from './access/native-writers.ts';
import { installCrypto } from './crypto.ts';
import { installDns } from './dns.ts';
import { installBlobs } from './fs/blobs.ts';
import { installFs } from './fs/install.ts';
import { installStatWatchers } from './fs/stat-watchers.ts';
import { refuseUnknownFunctions } from './known-functions.ts';
import { installFetch } from './net/fetch.ts';
import { installHttpParser } from './net/http-parser.ts';
import { installHttp2 } from './net/http2.ts';
import { installNet } from './net/install.ts';
import { installChildren } from './outside/children.ts';
import { installDatagrams } from './outside/datagrams.ts';
import { installSignals } from './outside/signals.ts';
import { installWatchers } from './outside/watchers.ts';
import { installZlib } from './zlib.ts';

let isInstalled = false;

/** Takes over all of Node's I/O, at its native bindings. Nothing changes until a simulation runs. */
export function installIo(): void {
  if (isInstalled) return;
  refuseUnknownFunctions();
  installFs();
  installBlobs();
  installDns();
  installCrypto();
  installZlib();
  installNet();
  installHttpParser();
  installFetch();
  installHttp2();
  installChildren();
  installSignals();
  installDatagrams();
  installWatchers();
  installStatWatchers();
  isInstalled = true;
}

/** Holds all code on this thread to `allow`, with or without a virtual loop. What it does not list is refused. */
export function guardProcess(allow: Allow, onRefusal: (error: LoopscopeError) => void): void {
  installIo();
  guardNativeWriters();
  syncBuiltinESMExports();
  setProcessAccess(allow, onRefusal);
}

const BOUND_RESOURCES =
  /^(FSREQ|FILEHANDLE|DIRHANDLE|FSEVENT|STATWATCHER|TCP|PIPE|WRITEWRAP|SHUTDOWNWRAP|HTTP|UDP|PROCESSWRAP|SIGNALWRAP|TLSWRAP|JSSTREAM|ZLIB|GETADDR|GETNAME|QUERYWRAP|DNSCHANNEL|TTYWRAP|BLOBREADER)|REQUEST$/;

/** Whether an async resource of this type is one that the I/O bindings answer for, and so no escape. */
export const isBoundResource = (type: string): boolean => BOUND_RESOURCES.test(type);

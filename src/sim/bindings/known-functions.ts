// A function that a later Node adds to one of its I/O bindings would run unmodelled and unguarded. So it is refused.
import { currentAllow, unsupported } from '../host/policy.ts';
import { intercept } from '../host/replace.ts';
import { type BindingName, nativeBinding } from '../node/bindings.ts';
import type { NativeClass } from '../node/native-types.ts';
import { FS_CALLS } from './fs/calls.ts';

const ZLIB_METHODS = 'close init params reset write writeSync';

/** The functions and methods that are modelled, or known to need no model. `FS_CALLS` lists more of `fs`. */
const KNOWN: Partial<Record<BindingName, Record<string, string>>> = {
  cares_wrap: {
    functions: 'canonicalizeIP convertIpv6StringToBuffer getaddrinfo getnameinfo strerror',
    ChannelWrap:
      'cancel getHostByAddr getServers queryA queryAaaa queryAny queryCaa queryCname queryMx queryNaptr queryNs ' +
      'queryPtr querySoa querySrv queryTlsa queryTxt setLocalAddress setServers',
  },
  fs: {
    functions: 'getFormatOfExtensionlessFile internalModuleReadJSON internalModuleStat legacyMainResolve',
    CpDirJob: 'run',
    FSReqCallback: 'cancel',
    FileHandle:
      'close closeSync readStart readStop releaseFD shutdown useUserBuffer writeAsciiString writeBuffer ' +
      'writeLatin1String writeUcs2String writeUtf8String writev',
    ReadFileJob: 'run',
    StatWatcher: 'start',
    WriteFileJob: 'run',
  },
  fs_dir: {
    functions: 'opendir opendirSync',
    DirHandle: 'close read',
  },
  fs_event_wrap: {
    FSEvent: 'start',
  },
  pipe_wrap: {
    Pipe: 'bind connect fchmod listen open',
  },
  process_wrap: {
    functions: 'getEnvPairs',
    Process: 'kill spawn',
  },
  signal_wrap: {
    Signal: 'start stop',
  },
  spawn_sync: {
    functions: 'spawn',
  },
  tcp_wrap: {
    TCP:
      'bind bind6 connect connect6 getTypeOfService getpeername getsockname listen open reset setKeepAlive ' +
      'setNoDelay setTypeOfService',
  },
  udp_wrap: {
    UDP:
      'addMembership addSourceSpecificMembership bind bind6 bufferSize connect connect6 disconnect ' +
      'dropMembership dropSourceSpecificMembership getSendQueueCount getSendQueueSize getpeername getsockname ' +
      'open recvStart recvStop send send6 setBroadcast setMulticastInterface setMulticastLoopback ' +
      'setMulticastTTL setTTL',
  },
  zlib: {
    functions: 'crc32 crc32c',
    BrotliDecoder: ZLIB_METHODS,
    BrotliEncoder: ZLIB_METHODS,
    Zlib: ZLIB_METHODS,
    ZstdCompress: ZLIB_METHODS,
    ZstdDecompress: ZLIB_METHODS,
  },
};

interface UnknownFunction {
  /** As in `tcp_wrap.TCP.connect`. */
  readonly path: string;
  readonly owner: object;
  readonly name: string;
}

/** On Node 20 a stream's `onread` is a native field, and reading it from the prototype reads stray memory. */
const NO_METHODS = new Set(['constructor', 'onread']);

const functionsOf = (owner: object) =>
  Object.getOwnPropertyNames(owner).flatMap((name) => {
    const value: unknown = NO_METHODS.has(name) || Object.getOwnPropertyDescriptor(owner, name)!.value;
    return typeof value === 'function' ? [{ name, value: value as NativeClass }] : [];
  });

function* findUnknownFunctions(): Generator<UnknownFunction> {
  for (const [bindingName, known] of Object.entries(KNOWN)) {
    const binding = nativeBinding(bindingName as BindingName);
    const isKnown = (group: string, name: string) => known[group]?.split(' ').includes(name);
    for (const { name, value } of functionsOf(binding)) {
      if (/^[A-Z]/.test(name)) {
        for (const { name: method } of functionsOf(value.prototype))
          if (!isKnown(name, method))
            yield { path: `${bindingName}.${name}.${method}`, owner: value.prototype, name: method };
      } else if (!isKnown('functions', name) && !(bindingName === 'fs' && name in FS_CALLS)) {
        yield { path: `${bindingName}.${name}`, owner: binding, name };
      }
    }
  }
}

/** The paths of those that this Node has. */
export const unknownFunctions: string[] = [];

/** Call before any binding adds methods of its own. */
export function refuseUnknownFunctions(): void {
  for (const { path, owner, name } of findUnknownFunctions()) {
    unknownFunctions.push(path);
    intercept(owner, name, (_owner, _args, original) => {
      if (!currentAllow()) return original();
      throw unsupported(
        `Node's native function ${path}, which the model does not know,`,
        'Update loopscope, or do without that call.',
      );
    });
  }
}

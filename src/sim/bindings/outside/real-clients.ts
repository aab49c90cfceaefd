import { currentAllow } from '../../host/policy.ts';
import type { NativeStream } from '../../node/native-types.ts';
import { forReal } from '../../node/real.ts';
import type { HandleModel } from '../handle-model.ts';
import { callNative } from '../stand-in.ts';
import { RealStream } from './real-stream.ts';

/** A child process cannot reach a server in memory. Where there may be one, servers also listen for real. */
export const isShared = (): boolean => currentAllow()?.childProcesses === true;

/** Has connections from other processes enter at a poll. `enter` calls into the server's async context. */
export function listenForReal(
  server: HandleModel<NativeStream>,
  backlog: number,
  enter: (callback: () => void) => void,
): number {
  const { loop, native } = server;
  const { onconnection } = native;
  native.onconnection = (status, client) => {
    if (status !== 0) return;
    // Until the poll, this one sees to it that the connection ends with the run.
    const stream = new RealStream(loop, client, "a server's socket", 'a connection from another process');
    const accept = () => {
      stream.joinContext();
      if (server.isClosed) stream.close();
      else onconnection.call(native, status, client);
    };
    loop.ready({ stream: native, code: 'connection from another process', io: 'process', run: () => enter(accept) });
  };
  return forReal(() => callNative(native, 'listen', backlog)) as number;
}

import { descriptorsOf, fieldOf, readProc } from './proc.ts';
import { type TcpSocket, tcpSockets } from './sockets.ts';

/** Each libuv loop has one epoll descriptor. Node makes two loops, for tracing and delayed tasks, before the main one. */
const MAIN_LOOP_INDEX = 2;

const withLink = (descriptors: Map<number, string>, link: string) =>
  [...descriptors].flatMap(([fd, other]) => (other === link ? fd : []));

const epollsIn = (descriptors: Map<number, string>) => withLink(descriptors, 'anon_inode:[eventpoll]');

/** The descriptor that the main thread waits on when it is idle. */
export const mainLoopOf = (pid: number): number | undefined => epollsIn(descriptorsOf(pid))[MAIN_LOOP_INDEX];

/** Whether another thread has woken the main loop, which has not yet answered. True where the kernel does not say. */
export function hasUnreadWakeUp(pid: number): boolean {
  const descriptors = descriptorsOf(pid);
  const mainLoop = epollsIn(descriptors)[MAIN_LOOP_INDEX] ?? 0;
  const wakeUp = withLink(descriptors, 'anon_inode:[eventfd]').find((fd) => fd > mainLoop);
  return fieldOf(readProc(pid, `fdinfo/${wakeUp}`), 'eventfd-count') !== '0';
}

/** A listening socket of the process. The inspector has a loop of its own, so it is never one of the main loop's. */
export type ListeningSocket = TcpSocket & { isInOtherLoop: boolean };

export function listenersOf(pid: number): ListeningSocket[] {
  const descriptors = descriptorsOf(pid);
  const own = new Set(descriptors.values());
  const inOtherLoops = new Set(
    epollsIn(descriptors)
      .slice(MAIN_LOOP_INDEX + 1)
      .flatMap((fd) => [...readProc(pid, `fdinfo/${fd}`).matchAll(/^tfd:\s*(\d+)/gm)])
      .map(([, fd]) => descriptors.get(Number(fd))),
  );
  return tcpSockets(pid, true)
    .filter(({ link }) => own.has(link))
    .map((socket) => ({ ...socket, isInOtherLoop: inOtherLoops.has(socket.link) }));
}

const internals = process as unknown as { _getActiveHandles(): unknown[]; _getActiveRequests(): object[] };

/** The sockets, servers, children and the like that hold this thread's loop open. Node has no public list of the objects. */
export const activeHandles = <Owner = unknown>(): Owner[] => internals._getActiveHandles() as Owner[];

export const activeRequests = (): object[] => internals._getActiveRequests();

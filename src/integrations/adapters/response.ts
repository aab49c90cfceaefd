import type { ServerResponse } from 'node:http';
import type { Shedder } from '../shedding/shedder.ts';

export function reject(response: ServerResponse, { status, headers, body }: Shedder<unknown>['rejection']): void {
  // A timeout in front of the shedder may have answered while the request waited.
  if (response.headersSent) return;
  response.statusCode = status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  response.end(body);
}

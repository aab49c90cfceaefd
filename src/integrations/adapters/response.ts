import type { NodeResponse } from '../shedding/response.ts';
import { REJECTION } from '../shedding/shedder.ts';

export function prepareRejection(response: NodeResponse, headers: Record<string, string>): void {
  response.statusCode = REJECTION.status;
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
}

export function sendRejection(_request: unknown, response: NodeResponse): void {
  response.setHeader('content-type', REJECTION.type);
  response.end(REJECTION.body);
}

import { isKnownSegment } from './known-segments.ts';

const MAX_SEGMENTS = 8;

/** `GET /users/ada?key=…` becomes `GET /users/:id`. A segment is kept only if the application's source spells it out. */
export function routeLabel(requestLine: string, isKnown: (segment: string) => boolean = isKnownSegment): string {
  const [method, target = ''] = requestLine.split(' ', 2);
  const segments = target.replace(/^\w+:\/\/[^/]*|[?#;].*/g, '').split('/');
  const kept = segments.slice(0, MAX_SEGMENTS + 1).map((segment) => (!segment || isKnown(segment) ? segment : ':id'));
  return `${method} ${kept.join('/') || '/'}${kept.length < segments.length ? '/*' : ''}`;
}

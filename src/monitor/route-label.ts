import { isKnownSegment } from './known-segments.ts';

const MAX_SEGMENTS = 8;
/** Packages serve these, so the application's source need not spell them out, and they tell nothing of any user. */
const CONVENTIONAL = new Set(
  `api graphql graphiql rpc trpc socket.io _next static assets health healthz healthcheck ready readyz livez ping metrics
  favicon.ico robots.txt sitemap.xml .well-known openapi.json index.html`.split(/\s+/),
);

/** `GET /users/ada?key=…` becomes `GET /users/:id`. A segment is kept only if it is conventional, or the source spells it out. */
export function routeLabel(requestLine: string, isKnown: (segment: string) => boolean = isKnownSegment): string {
  const [method, target = ''] = requestLine.split(' ', 2);
  const segments = target.replace(/^\w+:\/\/[^/]*|[?#;].*/g, '').split('/');
  const kept = segments
    .slice(0, MAX_SEGMENTS + 1)
    .map((segment) => (!segment || CONVENTIONAL.has(segment) || isKnown(segment) ? segment : ':id'));
  return `${method} ${kept.join('/') || '/'}${kept.length < segments.length ? '/*' : ''}`;
}

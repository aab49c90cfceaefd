import type { IncomingMessage } from 'node:http';
import { readField } from './read-field.ts';

type Match = { path?: string; params?: Record<string, string | string[] | undefined>; pattern?: unknown };
type Layer = Match & { route?: unknown; handle: { stack?: Layer[] }; match(path: string): Match | boolean };
type App = { path(): string; _router?: { stack: Layer[] }; router: { stack: Layer[] } };

type Request = { route?: { path: unknown }; app?: App; originalUrl: string; baseUrl?: string };

/** Each route's latest template whose mount path has no parameter, and so is spelled out by `baseUrl`. */
const latest = new WeakMap<object, { baseUrl: string; template: string }>();

/**
 * The template of the route that Express chose. `baseUrl` holds real values, and is gone once a handler calls `next`,
 * so the mount paths come from the routers that lead to the route. Undefined before routing, and for a route that
 * cannot be traced.
 */
export function expressTemplate(incoming: IncomingMessage): string | undefined {
  const request = incoming as unknown as Request;
  const [route, baseUrl] = [readField(request, 'route'), readField(request, 'baseUrl')];
  const known = route && latest.get(route);
  if (known && known.baseUrl === baseUrl) return known.template;
  const { app, originalUrl } = request;
  if (!route || !app) return undefined;
  const appMount = app.path().replace(/\/+/g, '/').replace(/\/$/, '');
  const [path = ''] = originalUrl.split('?', 1);
  const insideApp = `/${path.split('/').slice(appMount.split('/').length).join('/')}`;
  // Express 4 throws when `router` is read.
  const { stack } = app._router ?? app.router;
  const mounts = mountsOf(route, stack, insideApp, 0);
  if (mounts === undefined) return undefined;
  const prefix = appMount + mounts;
  const template = prefix && route.path === '/' ? prefix : prefix + String(route.path);
  if (prefix === baseUrl) latest.set(route, { baseUrl, template });
  return template;
}

const MAX_DEPTH = 32;

function mountsOf(route: unknown, stack: Layer[], path: string, depth: number): string | undefined {
  if (stack.some((layer) => layer.route === route)) return '';
  for (const layer of stack) {
    const match = layer.handle.stack && depth < MAX_DEPTH && matchOf(layer, path);
    if (!match || !layer.handle.stack) continue;
    const rest = path.slice(match.path?.replace(/\/$/, '').length) || '/';
    const deeper = mountsOf(route, layer.handle.stack, rest, depth + 1);
    if (deeper !== undefined) return templateOf(layer, match).replace(/\/$/, '') + deeper;
  }
  return undefined;
}

/** Before Express 5.3 a layer kept the match on itself, so it is tried on a copy. */
function matchOf(layer: Layer, path: string): Match | false {
  const copy: Layer = Object.create(layer);
  const match = copy.match(path);
  return match === true ? copy : match;
}

/** Before Express 5.3 a layer did not keep its pattern, so segments that hold a parameter are named after it. */
function templateOf(layer: Layer, { path = '', params = {}, pattern }: Match): string {
  if (typeof pattern === 'string' || pattern instanceof RegExp) return String(pattern);
  const segments = path.split('/').map(decodeURIComponent);
  for (const [name, value] of Object.entries(params).reverse()) {
    for (const part of [value ?? []].flat().flatMap((text) => text.split('/'))) {
      const whole = segments.lastIndexOf(part);
      const index = whole >= 0 ? whole : segments.findLastIndex((segment) => segment.includes(part));
      if (part && index >= 0) segments[index] = `:${name}`;
    }
  }
  return segments
    .map((segment, index) => (segment.startsWith(':') || isFixed(layer, path, index) ? segment : ':id'))
    .join('/');
}

/** A pattern can match text without naming it. Only a segment that stops matching once it is changed is the application's. */
function isFixed(layer: Layer, path: string, index: number): boolean {
  const segments = path.split('/');
  const segment = segments[index] ?? '';
  const other = (character: string) =>
    (/\d/.test(character) ? '12' : /[A-Z]/.test(character) ? 'AB' : 'ab').replace(character, '').charAt(0);
  const variants = [segment.replace(/[a-z\d]/i, other), segment.replace(/[a-z\d](?=[^a-z\d]*$)/i, other)];
  const stillMatches = (variant: string) =>
    (matchOf(layer, segments.with(index, variant).join('/')) || {}).path?.length === path.length;
  return segment === '' || !variants.some(stillMatches);
}

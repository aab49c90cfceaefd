const MAX_SEGMENTS = 8;
const MAX_WORD_LENGTH = 24;
const VERSION = /^v\d{1,2}(?:\.\d)?$/;
const WORDS = /^[$_.]?[A-Za-z]+\d?(?:[-_.][A-Za-z]+\d?){0,3}$/;
const RANDOM_CASE = /[A-Z]{2}.*[a-z].*[A-Z]{2}|(?:[A-Z][a-z]?){4}/;

const isName = (segment: string) =>
  segment === '' ||
  VERSION.test(segment) ||
  (segment.length <= MAX_WORD_LENGTH && WORDS.test(segment) && !RANDOM_CASE.test(segment));

/** `GET /users/42?key=…` becomes `GET /users/:id`. Only segments that read as plain words are kept. */
export function routeLabel(requestLine: string): string {
  const [method, target = ''] = requestLine.split(' ', 2);
  const segments = target.replace(/^\w+:\/\/[^/]*|[?#;].*/g, '').split('/');
  const kept = segments.slice(0, MAX_SEGMENTS + 1).map((segment) => (isName(segment) ? segment : ':id'));
  return `${method} ${kept.join('/') || '/'}${kept.length < segments.length ? '/*' : ''}`;
}

// What the page has open: a lesson, the playground, or the file that it follows.
import type { LearnData } from '../../learn/protocol.ts';
import type { Lesson } from '../../model/lesson.ts';

export type Exercise = Pick<Lesson, 'id' | 'title' | 'intro' | 'name' | 'source' | 'latencies'> & {
  lesson?: Lesson;
  /** The names that the reader may run it under. */
  names?: [name: string, label: string][];
  /** What its edits are stored under. */
  storageId: string;
  isFollowed?: boolean;
};

const FIRST_SCRIPT = `const { readFile } = require('node:fs/promises');

async function main() {
  console.log('start');
  await readFile(__filename);
  console.log('file read');
}

setTimeout(() => console.log('timeout'), 0);
Promise.resolve().then(() => console.log('promise'));
main();
`;

export function exercisesOf({ followed, runsTypeScript }: LearnData): Exercise[] {
  const playground: Exercise = {
    id: 'playground',
    storageId: 'playground',
    title: 'Playground',
    intro: 'Type or paste any script. Each time that you pause, it runs on your own Node, in every order that it can.',
    name: 'playground.cjs',
    names: [
      ['playground.cjs', 'CommonJS'],
      ['playground.mjs', 'ES module'],
      ...(runsTypeScript ? [['playground.mts', 'TypeScript'] as [string, string]] : []),
    ],
    source: FIRST_SCRIPT,
  };
  const file: Exercise | undefined = followed && {
    id: 'file',
    storageId: `file:${followed.path}`,
    title: followed.name,
    intro: 'This page follows the file as you save it. What you type here runs as a copy, and never changes the file.',
    name: followed.name,
    source: followed.source,
    isFollowed: true,
  };
  return [
    ...(file ? [file] : []),
    ...COURSE.map((lesson) => ({ ...lesson, lesson, storageId: lesson.id })),
    playground,
  ];
}

// Writes docs/lessons.md from examples/lessons/course.mjs. A test fails when the page is out of date.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lessons } from '../examples/lessons/course.mjs';

const HEAD = `# Lessons

These ${lessons.length} lessons are the course of [\`loopscope learn\`](learn.md), which lets you predict, step through and edit each
one in a browser. [How the event loop works](event-loop.md) has the rules behind them.

To take one in a terminal, write down the output that you expect, and let [\`explain\`](explain.md) judge it:

\`\`\`sh
loopscope explain --why --expect my-guess.txt examples/lessons/01-five-ways.cjs
\`\`\`

Each answer lists every possible output on a line of its own, with \`|\` between the lines that the script prints.

<!-- Written by scripts/build-lessons.mjs from examples/lessons/course.mjs. -->`;

const block = (language, text) => `\`\`\`${language}\n${text.trimEnd()}\n\`\`\``;
const folded = (summary, ...parts) => `<details><summary>${summary}</summary>\n\n${parts.join('\n\n')}\n\n</details>`;

function outputsOf({ outputs }) {
  const releases = Object.entries(outputs).sort(([a], [b]) => a - b);
  return releases.flatMap(([release, orders]) => [
    ...(releases.length > 1 ? [`From Node ${release}:`] : []),
    block('text', orders.join('\n')),
  ]);
}

function section(lesson, index) {
  const { file, chapter, title, intro, source, latencies = {}, suspects, answer, goal } = lesson;
  const flags = Object.entries(latencies).map(([kind, ms]) => ` --latency ${kind}=${ms}`);
  return [
    ...(chapter === lessons[index - 1]?.chapter ? [] : [`## ${chapter}`]),
    `### ${index + 1}. ${title}`,
    intro,
    block('js', source),
    `Run [${file}](../examples/lessons/${file}) with \`loopscope ${suspects ? 'run' : 'explain'}${flags.join('')}\`.`,
    folded('Answer', ...outputsOf(lesson), answer),
    `**Goal.** ${goal.text}`,
    folded('Hint and solution', goal.hint, block('js', goal.solution)),
  ];
}

export const lessonsPage = `${[HEAD, ...lessons.flatMap(section)].join('\n\n')}\n`;

if (process.argv[1] === import.meta.filename)
  writeFileSync(join(import.meta.dirname, '../docs/lessons.md'), lessonsPage);

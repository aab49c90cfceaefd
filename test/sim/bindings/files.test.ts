import { expect, test } from 'vitest';
import { node, scratchDir } from '../../support.ts';
import { report } from './support.ts';

test('each call takes as many pool trips as on this Node', async () => {
  const { real, simulated, threeFolders } = await report('trips', [scratchDir()]);
  expect(simulated).toEqual(real);
  expect(real['small readFile, callback']).toBe(Number.parseInt(process.versions.node, 10) >= 26 ? 1 : 4);
  // Two attempts fail on the way up, and three succeed on the way down.
  expect(threeFolders).toBe(5);
});

test('birth, modification and change times follow the virtual clock', async () => {
  const { folder, ...file } = await report('times', [scratchDir()]);
  expect(file).toEqual({
    create: [1, 1, 1],
    append: [1, 2, 2],
    chmod: [1, 2, 3],
    read: [1, 2, 3],
    utimes: [1, 0, 5],
    rename: [1, 0, 6],
    again: [8, 8, 8],
  });
  expect(folder.slice(1)).toEqual([7, 7]);
});

test('a read beside a write can see the old, the emptied or the new file', async () => {
  const script = `
    const seen = new Set();
    const file = path.join(process.argv[1], 'state');
    require('loopscope/sim').explore(async () => {
      fs.writeFileSync(file, 'old');
      seen.add((await Promise.all([util.promisify(fs.writeFile)(file, 'new'), fs.promises.readFile(file, 'utf8')]))[1]);
    }).then(() => console.log(JSON.stringify([...seen].sort())));`;
  expect((await node(['-e', script, scratchDir()])).stdout).toBe('["","new","old"]\n');
});

// Builds dist/. With --fast it skips the type declarations and the viewer.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { build } from 'esbuild';
import { noticesFor } from './notices.mjs';

process.chdir(resolve(import.meta.dirname, '..'));
const fast = process.argv.includes('--fast');
const bundledFiles = new Set();

async function bundle(options) {
  const result = await build({
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'cjs',
    mainFields: ['module', 'main'],
    minifySyntax: true,
    metafile: true,
    logLevel: 'warning',
    external: ['@opentelemetry/*', 'express', 'fastify', 'hono', 'hono/*', 'koa'],
    define: { 'import.meta.dirname': '__dirname', 'import.meta.filename': '__filename' },
    ...options,
  });
  for (const file of Object.keys(result.metafile.inputs)) bundledFiles.add(file);
  return result;
}

/** Code for another thread travels as a string: a separate file would not survive an application's bundler. */
const embed = {
  name: 'embed',
  setup(plugin) {
    plugin.onResolve({ filter: /^embed:/ }, ({ path, resolveDir }) => ({
      path: basename(path),
      namespace: 'embed',
      pluginData: resolve(resolveDir, path.slice('embed:'.length)),
    }));
    plugin.onLoad({ filter: /./, namespace: 'embed' }, async ({ pluginData }) => {
      const { outputFiles } = await bundle({ entryPoints: [pluginData], write: false, minify: true });
      return { contents: outputFiles[0].text, loader: 'text' };
    });
  },
};

/** An application bundled as an ES module has no `require`, so code that ships inside one calls it only on a Node with no other way. */
const builtinsWithoutRequire = {
  name: 'builtins-without-require',
  setup(plugin) {
    plugin.onResolve({ filter: /^node:/ }, ({ path, namespace }) =>
      namespace === 'builtin' ? { path, external: true } : { path, namespace: 'builtin', sideEffects: false },
    );
    plugin.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule?.('${path}') ?? require('${path}');`,
    }));
  },
};

const output = (file, name) => ({ entryPoints: [file], outfile: `dist/${name}.cjs` });
const entries = readdirSync('src/entries').map((file) => {
  const name = basename(file, '.ts');
  const plugins = name.startsWith('sim') ? [embed] : [embed, builtinsWithoutRequire];
  return { ...output(join('src/entries', file), name), plugins };
});
// A `name.program.ts` file starts a process or thread of its own, from dist/name.cjs.
const programs = readdirSync('src', { recursive: true })
  .filter((file) => file.endsWith('.program.ts'))
  .map((file) => ({ ...output(join('src', file), basename(file, '.program.ts')), plugins: [embed] }));

if (!fast) rmSync('dist', { recursive: true, force: true });
await Promise.all([...entries, ...programs].map(bundle));
chmodSync('dist/cli.cjs', 0o755);

if (!fast) {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
  execFileSync(process.execPath, [join(typescript, 'bin/tsc'), '-p', 'tsconfig.types.json'], { stdio: 'inherit' });
  mkdirSync('dist/types', { recursive: true });
  writeFileSync('dist/types/package.json', '{ "type": "commonjs" }\n');
  if (existsSync('scripts/build-viewer.mjs')) {
    const { buildViewer } = await import('./build-viewer.mjs');
    for (const file of await buildViewer()) bundledFiles.add(file);
  }
  writeFileSync('dist/THIRD-PARTY-NOTICES.txt', noticesFor(bundledFiles));
}

import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { lessons } from '../examples/lessons/course.mjs';

const ICON = encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><circle cx="8" cy="8" r="6" fill="none" stroke="#d23c1e" stroke-width="3" stroke-dasharray="5 1.28"/></svg>',
);

/**
 * The policy admits one script and nothing from outside, so a page cannot reach the network whatever it holds. The page
 * of `learn` may reach the server that it came from.
 */
function template(page, script, style) {
  const hash = createHash('sha256').update(script).digest('base64');
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; font-src data:; img-src data:${page === 'learn' ? "; connect-src 'self'" : ''}`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="loopscope">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>loopscope</title>
<link rel="icon" href="data:image/svg+xml,${ICON}">
<style>${style}</style>
<noscript>This loopscope page needs JavaScript. Open it in a browser that has it turned on; it uses no network.</noscript>
<div id="app"></div>
<script type="module">${script}</script>
`;
}

/** Writes a page into dist for each viewer, each complete but for its data. Returns the files they were made from. */
export async function buildViewer() {
  const pages = ['stalls', 'order', 'learn'].map(async (page) => {
    const { outputFiles, metafile } = await build({
      entryPoints: [`src/viewer/${page}/main.tsx`],
      outdir: 'dist',
      write: false,
      bundle: true,
      minify: true,
      format: 'esm',
      target: 'es2023',
      loader: { '.woff2': 'dataurl' },
      define: { COURSE: JSON.stringify(lessons) },
      metafile: true,
      logLevel: 'warning',
    });
    const text = (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text;
    mkdirSync('dist', { recursive: true });
    writeFileSync(`dist/${page}.html`, template(page, text('.js'), text('.css')));
    return Object.keys(metafile.inputs);
  });
  return (await Promise.all(pages)).flat();
}

/** `embed:./file.ts` is that file and its imports, bundled into one script by the build. */
declare module 'embed:*' {
  const script: string;
  export default script;
}

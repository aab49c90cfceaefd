/** What follows a built page: the data that `mount` reads. With no `<` left in the data, nothing in it can become markup. */
export function dataScript(data: unknown): string {
  const json = JSON.stringify(data).replaceAll('<', '\\u003c');
  return `<script id="data" type="application/json">${json}</script>\n`;
}

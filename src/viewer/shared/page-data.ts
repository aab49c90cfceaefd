/** A built page with the data that `mount` reads. With no `<` left in the data, nothing in it can become markup. */
export function withData(template: string, data: unknown): string {
  const json = JSON.stringify(data).replaceAll('<', '\\u003c');
  return `${template}<script id="data" type="application/json">${json}</script>\n`;
}

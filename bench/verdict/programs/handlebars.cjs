const Handlebars = require('handlebars');
const source = '<ul>{{#each items}}<li>{{name}} {{#if on}}yes{{else}}no{{/if}}</li>{{/each}}</ul>'.repeat(10);
setTimeout(function mailAll() {
  for (let i = 0; i < 150; i++) {
    const html = Handlebars.compile(source)({ items: [{ name: 'a' }] }); // YOURS
    if (!html) throw new Error();
  }
}, 300);

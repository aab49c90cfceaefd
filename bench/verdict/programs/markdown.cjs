const md = require('markdown-it')();
const hljs = require('highlight.js');
md.set({ highlight: (code) => hljs.highlightAuto(code).value }); // YOURS
setTimeout(() => md.render('```\n' + 'function a(b) { return b + 1; }\n'.repeat(200) + '```\n'), 300);

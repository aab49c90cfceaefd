const cheerio = require('cheerio');
const html = '<div class="a"><p>hi <b>there</b></p></div>'.repeat(50000);
setTimeout(function scrape() {
  const $ = cheerio.load(html); // YOURS
  console.log($.root().length);
}, 300);

const Papa = require('papaparse');
const fs = require('fs');
fs.writeFileSync('rows.csv', 'a,b,c\n' + '1,"x y",2020-01-01\n'.repeat(400000));
setTimeout(function importAll() {
  // biome-ignore format: the label has to stay on its line
  Papa.parse(fs.createReadStream('rows.csv', { highWaterMark: 4e6 }), { // YOURS
    header: true,
    dynamicTyping: true,
    complete: (r) => console.log(r.data.length),
  });
}, 300);

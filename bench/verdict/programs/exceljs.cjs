const ExcelJS = require('exceljs');
const book = new ExcelJS.Workbook();
const sheet = book.addWorksheet('a');
for (let i = 0; i < 30000; i++) sheet.addRow([i, 'name ' + i, new Date(), 4.5]);
setTimeout(async function exportAll() {
  const buffer = await book.xlsx.writeBuffer(); // YOURS
  console.log(buffer.length);
}, 300);

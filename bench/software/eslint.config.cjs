module.exports = [{ ignores: ['!**/node_modules/'] }, require('@eslint/js').configs.all];

const Joi = require('joi');
function validate(row) {
  // biome-ignore format: the label has to stay on its line
  const schema = Joi.object({ // YOURS
    id: Joi.number().integer().min(1),
    name: Joi.string().max(20).required(),
    tags: Joi.array().items(Joi.string()),
  });
  return schema.validate(row);
}
setTimeout(() => Array.from({ length: 5000 }, (_, id) => ({ id: id + 1, name: 'a' })).forEach(validate), 300);

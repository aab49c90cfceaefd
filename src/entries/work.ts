export { isYieldDue, type YieldOptions, yieldIfDue } from '../work/budget.ts';
export { JsonSyntaxError } from '../work/errors.ts';
export type { JsonInput } from '../work/input.ts';
export { type ParseOptions, parseJson, type Reviver } from '../work/parse/parse-json.ts';
export { type RawRecord, type RecordOptions, readRawRecords, readRecords } from '../work/records/read-records.ts';
export {
  type Replacer,
  type StringifyOptions,
  stringifyJson,
  stringifyJsonStream,
} from '../work/stringify/stringify-json.ts';

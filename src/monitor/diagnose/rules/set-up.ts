// Work that gives the same result each time, and is done again for each use.
import type { Facts } from '../facts.ts';
import { elsewhere, type Rule, ranIn, yieldInside } from './rule.ts';

const FORMATTER = /\bIntl\.[A-Z]\w+\(|\.toLocale(?:Date|Time)?String\(\s*[^)\s]|\.localeCompare\([^,()]*,/;
const ENCODER =
  /tiktoken.*:(?:getEncoding|get_encoding|encoding_?[Ff]or_?[Mm]odel|_?Tiktoken)$|^node:encoding:TextDecoder$/;
const SCHEMA_OR_TEMPLATE = [
  /^ajv:(?:compile|compileSchema|_compileSchemaEnv|Ajv|_compile)$/,
  /^fast-json-stringify:build$/,
  /^graphql:(?:buildSchema|buildASTSchema|validateSchema)$/,
  /^@graphql-tools\/schema:makeExecutableSchema$/,
  /^(?:@hapi\/)?joi:(?:root\.<computed>|keys|_addRule|\$_addRule|\$_setFlag|\$_mutateRebuild|clone)$/,
  /^zod:(?:ZodType|\$?Zod\w+|init|create)$/,
  /^protobufjs:(?:parse|loadSync|fromJSON)$/,
  /^avsc:(?:Type\.)?forSchema$/,
  /^handlebars:compileInput$/,
  /^(?:ejs|pug|nunjucks|lodash):(?:compile|compileBody|_compile|template)$/,
];

const whose = ({ called }: Facts) => called ?? 'the call';

export const SET_UP_RULES: Rule[] = [
  {
    name: 'repeated-key',
    applies: (facts) => ranIn(facts, /^node:crypto:create(?:Public|Private|Secret)Key$/, 0.25),
    advice: (facts) =>
      `The key is parsed again for each use. Make it once, with crypto.createSecretKey, createPublicKey or createPrivateKey, and give ${whose(facts)} that KeyObject.`,
  },
  {
    name: 'repeated-certificates',
    applies: (facts) => ranIn(facts, /^node:tls:(?:createSecureContext|configSecureContext)$/),
    advice: () =>
      'The certificates are parsed again for each connection. Call tls.createSecureContext once at start-up, and reuse it as the `secureContext` option of each connection or agent.',
  },
  {
    name: 'repeated-formatter',
    applies: ({ culpritText, activity }) =>
      FORMATTER.test(culpritText) && /^(?:javascript|native|sort)$/.test(activity),
    advice: ({ culpritPackage, called }) =>
      culpritPackage
        ? `The time goes on building an Intl formatter inside ${called}. If this happens only once, make one such call at start-up. If it recurs, make an Intl.DateTimeFormat or Intl.NumberFormat once yourself, and reuse it.`
        : 'This builds a new formatter or collator for each value. Make the Intl.DateTimeFormat, Intl.NumberFormat or Intl.Collator once, and reuse it.',
  },
  {
    name: 'repeated-encoder',
    applies: (facts) => ranIn(facts, ENCODER),
    advice: () => 'The time goes on building the encoder and its tables. Make it once at start-up, and reuse it.',
  },
  {
    name: 'repeated-schema',
    applies: (facts) =>
      SCHEMA_OR_TEMPLATE.some((pattern) => ranIn(facts, pattern)) &&
      // These build small schemas while they check a value, too.
      !ranIn(facts, /^(?:zod|(?:@hapi\/)?joi):(?:parse|safeParse|inst\.\w*[pP]arse|validate)$/),
    advice: (facts) =>
      `The time goes on building the schema or template, not on using it. Have ${whose(facts)} compile it once at start-up, and reuse the result.`,
  },
];

/** A constructor or a factory, by its name. */
const BUILDS = /(?:^|\.)(?:[A-Z][a-z]\w*|(?:create|make|build|compile|init)(?:[A-Z]\w*)?)$/;

/** The samples cannot show whether the arguments change, so the advice covers both cases. */
export const BUILDING_RULE: Rule = {
  name: 'building',
  applies: ({ called, line, chain, activity }) =>
    called !== null && chain === null && activity === 'javascript' && BUILDS.test(line?.call ?? ''),
  advice: (facts) =>
    `The time goes on building what ${facts.line?.call} returns. If its arguments are the same each time, build it once at start-up and reuse it. Otherwise ${yieldInside(facts) ?? `give it less input, or move it to ${elsewhere(facts)}`}.`,
};

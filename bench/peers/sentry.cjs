const Sentry = require('@sentry/node');
const { eventLoopBlockIntegration } = require('@sentry/node-native');

// Only the part that does loopscope's job. Nothing stalls in the benchmark, so nothing is sent.
Sentry.init({
  dsn: 'http://key@127.0.0.1:9/1',
  defaultIntegrations: false,
  sendClientReports: false,
  integrations: [eventLoopBlockIntegration({ threshold: 1000 })],
});

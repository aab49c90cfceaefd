'use strict';
// OpenTelemetry's automatic instrumentation with its defaults. Spans are batched and then dropped, so it pays for no export.
const { getNodeAutoInstrumentations } = require('@opentelemetry/auto-instrumentations-node');
const { NodeSDK } = require('@opentelemetry/sdk-node');

globalThis.healthSpansMs = [];
const traceExporter = {
  export(spans, done) {
    for (const { name, kind, duration } of spans)
      if (kind === 1 && name === 'GET /health') globalThis.healthSpansMs.push(duration[0] * 1e3 + duration[1] / 1e6);
    done({ code: 0 });
  },
  shutdown: async () => {},
};

Object.assign(process.env, {
  OTEL_METRICS_EXPORTER: 'none',
  OTEL_LOGS_EXPORTER: 'none',
  OTEL_BSP_SCHEDULE_DELAY: '200',
});
// The default detectors would ask cloud metadata services where this runs.
new NodeSDK({ traceExporter, autoDetectResources: false, instrumentations: [getNodeAutoInstrumentations()] }).start();

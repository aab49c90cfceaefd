export { type OpenTelemetryOptions, reportToOpenTelemetry } from '../integrations/otel.ts';

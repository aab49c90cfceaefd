/** Label values that Prometheus and OpenTelemetry metrics share. */
export const REQUEST_STATES = ['running', 'queued', 'waiting', 'client'] as const;
/** Stands for work outside any request, as what a request was queued behind. */
export const BACKGROUND = 'background';

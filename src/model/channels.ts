/** The diagnostics channel on which each rejected request is published, as `{ request }`. */
export const SHED_CHANNEL = 'loopscope.request.shed';

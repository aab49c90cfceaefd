/** A request that is turned down. It becomes the response, with `details` beside `code` and `message`. */
export class Refusal extends Error {
  constructor(status, code, message, details = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

export const tooLarge = (message) => new Refusal(413, 'TOO_LARGE', message);
export const queueFull = () => new Refusal(503, 'QUEUE_FULL', 'The queue is full. Send the same request again later.');

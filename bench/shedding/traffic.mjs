import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

export function seededRandom(seed) {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  return () => uniformFloat64(generator);
}

export const exponential = (random, mean) => -Math.log(1 - random()) * mean;

/** A route for each range, with a cost drawn on a logarithmic scale and a random share of the load. */
export function drawMix(random, ranges, { name = 'a', waitMs } = {}) {
  const weights = ranges.map(() => 1 + random());
  const total = weights.reduce((sum, weight) => sum + weight);
  return ranges.map(([least, most], index) => ({
    path: `/${name}${index}`,
    costMs: Number((least * (most / least) ** random()).toPrecision(2)),
    share: weights[index] / total,
    waitMs,
  }));
}

/** Requests a millisecond for a route, at a load of 1. */
export const rateOf = ({ share, costMs }, overheadMs) => share / (costMs + overheadMs);

/** Poisson arrivals for each `[seconds, load, mix]` in turn. */
export function planArrivals(random, stages, overheadMs) {
  const plan = [];
  let startMs = 0;
  for (const [seconds, load, mix] of stages) {
    const endMs = startMs + seconds * 1000;
    for (const route of mix) {
      const gap = () => exponential(random, 1 / (load * rateOf(route, overheadMs)));
      for (let dueMs = startMs + gap(); dueMs < endMs; dueMs += gap()) plan.push({ route, dueMs });
    }
    startMs = endMs;
  }
  return plan.sort((a, b) => a.dueMs - b.dueMs);
}

/** Users who would make this load if every answer came at once. */
export function planUsers(random, [seconds, load, mix], users, overheadMs) {
  const rates = mix.map((route) => rateOf(route, overheadMs));
  const total = rates.reduce((sum, rate) => sum + rate);
  function nextRoute() {
    let left = random() * total;
    return mix.find((_, index) => (left -= rates[index]) <= 0) ?? mix[0];
  }
  const thinkMs = (users / load - 1) / total;
  return { users, nextRoute, nextThinkMs: () => exponential(random, thinkMs), endMs: seconds * 1000 };
}

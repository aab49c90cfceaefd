// Preloads the peer, which reports only when it is called.
import whyIsNodeRunning from 'why-is-node-running';

process.once('SIGUSR2', () => {
  whyIsNodeRunning();
  process.exit();
});

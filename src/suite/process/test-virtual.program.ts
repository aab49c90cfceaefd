// The virtual loop, for the processes of a suite that need it. Tests that import loopscope/sim then share this copy.
import '../../entries/simulator.ts';

export { VirtualTests } from './virtual-tests.ts';

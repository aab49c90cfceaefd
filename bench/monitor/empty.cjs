// Starts and ends, for timing just that.
process.exitCode = 0;

"""The parts of dpm.futures.PoolExecutor.

A worker is a job of its own, so that it fails alone, and has one task at a time. In the parent, one thread runs the
scheduler, in which each worker is a generator that yields the MPI requests that it waits for.
"""

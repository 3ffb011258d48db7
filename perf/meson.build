# The top level makes the program, so that it lands at the top of the build folder.
floor_sources = files('floor.cpp')
floor_uses = [isal, fmt, threads]

executable('zero_copy', 'zero_copy.cpp', dependencies: [uroce['dpdk'], fmt])
executable('memif_loop', 'memif_loop.cpp', dependencies: [uroce['host'], uroce['process'], isal, fmt])
executable('simulator', 'simulator.cpp', dependencies: [uroce['fabric'], fmt], build_by_default: false)
executable('verbs_threads', 'verbs_threads.cpp', dependencies: [system_verbs, fmt, threads], build_by_default: false)
if mpi.found()
  executable(
    'mpi_rounds',
    'mpi_rounds.cpp',
    cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
    dependencies: [mpi, fmt],
    build_by_default: false,
  )
endif

uses = [uroce['inspect'], uroce['host'], uroce['doctor'], uroce['ibverbs'], fmt, dependency('CLI11'), dependency('nlohmann_json')]
sources = files(
  'bench.cpp',
  'bench_arguments.cpp',
  'bench_report.cpp',
  'bench_run.cpp',
  'decode.cpp',
  'demo.cpp',
  'doctor.cpp',
  'ladder.cpp',
  'main.cpp',
  'output.cpp',
  'peer_process.cpp',
  'port_arguments.cpp',
  'station.cpp',
  'verbs_station.cpp',
)

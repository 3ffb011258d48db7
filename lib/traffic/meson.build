uses = [uroce['api']]
private = [fmt, dependency('nlohmann_json')]
sources = files(
  'bench_client.cpp',
  'bench_message.cpp',
  'bench_plan.cpp',
  'bench_result.cpp',
  'bench_server.cpp',
  'control_line.cpp',
  'native_provider.cpp',
  'pattern.cpp',
  'ping_pong.cpp',
  'sink.cpp',
  'stream.cpp',
  'workload.cpp',
  'workspace.cpp',
)

uses = ['provider']
private = [dependency('nlohmann_json')]
sources = files(
  'bench_client.cpp',
  'bench_message.cpp',
  'bench_plan.cpp',
  'bench_result.cpp',
  'bench_server.cpp',
  'bench_shares.cpp',
  'control_line.cpp',
  'fixed_bench.cpp',
  'pattern.cpp',
  'ping_pong.cpp',
  'region_offer.cpp',
  'sink.cpp',
  'stream.cpp',
  'transfer.cpp',
  'workload.cpp',
  'workspace.cpp',
)

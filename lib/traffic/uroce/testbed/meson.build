uses = ['runners', 'host', 'process']
private = [
  threads,
  dependency('boost', include_type: 'system'),
  dependency('dl'),
  declare_dependency(compile_args: '-DUROCE_VERSION="@0@"'.format(meson.project_version())),
]
sources = files(
  'coordinator.cpp',
  'follower.cpp',
  'heartbeat_connection.cpp',
  'host_addresses.cpp',
  'host_agent.cpp',
  'host_process.cpp',
  'leader.cpp',
  'local_run.cpp',
  'mpi_meeting.cpp',
  'socket_connection.cpp',
  'switch_thread.cpp',
  'tcp_meeting.cpp',
)

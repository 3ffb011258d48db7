uses = ['runners', 'host', 'process']
private = [
  threads,
  dependency('dl'),
  declare_dependency(compile_args: '-DUROCE_VERSION="@0@"'.format(meson.project_version())),
]
sources = files(
  'conductor.cpp',
  'follower.cpp',
  'host_agent.cpp',
  'host_process.cpp',
  'leader.cpp',
  'local_run.cpp',
  'mpi_meeting.cpp',
  'roster.cpp',
  'socket_line.cpp',
  'switch_thread.cpp',
  'tcp_meeting.cpp',
  'watched_line.cpp',
)

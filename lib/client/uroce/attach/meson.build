uses = ['api', 'dmabuf', 'shm', 'udp']
private = [threads, declare_dependency(compile_args: '-DUROCE_VERSION="@0@"'.format(meson.project_version()))]
sources = files(
  'address_list.cpp',
  'attachment.cpp',
  'device_file_server.cpp',
  'device_files.cpp',
  'host_addresses.cpp',
  'job.cpp',
  'peer_links.cpp',
  'protocol.cpp',
  'shard.cpp',
  'uplink.cpp',
)

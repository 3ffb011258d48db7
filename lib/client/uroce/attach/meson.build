uses = ['api', 'shm']
sources = files(
  'attachment.cpp',
  'device_files.cpp',
  'host_addresses.cpp',
  'job.cpp',
  'peer_links.cpp',
  'protocol.cpp',
  'shard.cpp',
)

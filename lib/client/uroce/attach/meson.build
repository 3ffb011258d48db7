uses = [uroce['api'], uroce['shm']]
private = [fmt]
sources = files(
  'attachment.cpp',
  'device_files.cpp',
  'host_addresses.cpp',
  'job.cpp',
  'peer_links.cpp',
  'protocol.cpp',
)

uses = ['provider']
private = [threads, dependency('libibverbs', include_type: 'system'), dependency('librdmacm', include_type: 'system')]
sources = files(
  'adapter.cpp',
  'cm_channel.cpp',
  'device_counters.cpp',
  'verbs_endpoint.cpp',
  'verbs_provider.cpp',
  'work_lists.cpp',
)

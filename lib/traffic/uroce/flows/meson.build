uses = ['traffic']
sources = files(
  'actor.cpp',
  'arrivals.cpp',
  'cast.cpp',
  'connector.cpp',
  'device_meter.cpp',
  'host_run.cpp',
  'messages.cpp',
  'operands.cpp',
  'prober.cpp',
  'rank.cpp',
  'schedule.cpp',
  'series.cpp',
  'site.cpp',
  'sizes.cpp',
  'source.cpp',
  'storage.cpp',
)

uses = ['daemon', 'json', 'pcap']
sources = files(
  'capture_client.cpp',
  'daemon_client.cpp',
  'event_follower.cpp',
  'listing.cpp',
  'rates.cpp',
  'status_text.cpp',
)

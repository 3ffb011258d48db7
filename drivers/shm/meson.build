uses = [uroce['link']]
private = [fmt]
sources = files(
  'frame_ring.cpp',
  'message_socket.cpp',
  'poller.cpp',
  'shm_link.cpp',
)

uses = ['link']
private = [threads]
sources = files(
  'frame_ring.cpp',
  'message_socket.cpp',
  'passed_files.cpp',
  'poller.cpp',
  'shm_link.cpp',
)

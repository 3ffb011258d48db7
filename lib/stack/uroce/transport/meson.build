uses = [uroce['memory'], uroce['congestion']]
private = [fmt]
sources = files(
  'completer.cpp',
  'counters.cpp',
  'cq.cpp',
  'describe.cpp',
  'early_packets.cpp',
  'environment.cpp',
  'inbox.cpp',
  'qp.cpp',
  'qp_attributes.cpp',
  'receive_queue.cpp',
  'requester.cpp',
  'reset_detector.cpp',
  'responder.cpp',
  'responses.cpp',
  'scoreboard.cpp',
  'selective_requester.cpp',
  'selective_responder.cpp',
  'send_queue.cpp',
  'write_copies.cpp',
)

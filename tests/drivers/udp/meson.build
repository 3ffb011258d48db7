uses = [uroce['udp']]
sources = files('delayed_ack_test.cpp', 'frames_test.cpp')

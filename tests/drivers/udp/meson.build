uses = [uroce['udp']]
sources = files('frames_test.cpp')

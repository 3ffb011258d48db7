uses = [uroce['shm']]
sources = files('frame_ring_test.cpp')

# Many clients in one process, for test_many_clients.py.
executable('churn', 'churn.cpp', dependencies: [uroce['bench_runner']], override_options: 'optimization=0')

uses = [uroce['daemon']]
sources = files('ring_test.cpp', 'stored_length_test.cpp', 'uring_disk_test.cpp')

uses = [uroce['nvme']]
sources = files('admin_test.cpp', 'io_test.cpp')

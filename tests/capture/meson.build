uses = [uroce['analysis']]
sources = files('capture_test.cpp', 'summary_test.cpp')
